// Holding the base's predictions for some tokens, and scoring other models' against them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "evaluation/statistics.h"
#include "runner/runner.h"

namespace quantmill {

/// One model's scores. The vectors have a sum for each sequence.
struct Scores {
  explicit Scores(std::size_t sequences)
      : kld(sequences), same_top(sequences), surprise(sequences) {}

  std::vector<double> kld;
  std::vector<double> same_top;
  std::vector<double> surprise;  ///< −log of the probability of the token that came.
  Percentiles klds;
};

/// As in llama-perplexity, a sequence is scored from its middle to its last token but one. The
/// scored tokens are gone through in windows, each as large as the memory allows.
class Judge {
 public:
  /// Drops sequences that are too short to score. `on_tokens` hears of each batch's scored tokens.
  Judge(std::vector<Tokens> sequences, std::size_t vocabulary, std::uint64_t max_memory,
        std::function<void(std::size_t)> on_tokens);

  /// The scored tokens of each sequence.
  std::span<const std::uint32_t> counts() const noexcept { return counts_; }
  std::uint64_t tokens() const noexcept { return starts_.back(); }

  /// Moves to the first or the next window. False after the last.
  bool advance();
  /// Runs the base on the window, and keeps what it predicts.
  void learn(Runner& base, Scores& scores) { score(base, scores, true); }
  void compare(Runner& model, Scores& scores) { score(model, scores, false); }

 private:
  /// What the base said at one token, beside its probabilities.
  struct Verdict {
    std::size_t top;
    double entropy;
  };
  struct TokenScore {
    double kld;
    double surprise;
    bool is_same_top;
  };

  /// Counts through the scored tokens of all sequences.
  std::uint64_t index_of(TokenPlace place) const;
  std::size_t sequence_of(std::uint64_t index) const;
  TokenScore score_token(const LogitsSink::Row& row, bool is_base);
  void score(Runner& runner, Scores& scores, bool is_base);

  std::vector<Tokens> sequences_;
  std::vector<std::uint32_t> counts_;
  std::vector<std::uint64_t> starts_ = {0};
  std::size_t vocabulary_;
  std::function<void(std::size_t)> on_tokens_;

  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
  std::vector<Verdict> verdicts_;
  std::vector<std::vector<std::uint16_t>> probabilities_;
};

}  // namespace quantmill
