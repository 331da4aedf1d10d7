#include "evaluation/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "quantmill/quant/parallel.h"
#include "runner/vector_math.h"

namespace quantmill {

Judge::Judge(std::vector<Tokens> sequences, std::size_t vocabulary, std::uint64_t max_memory,
             std::function<void(std::size_t)> on_tokens)
    : sequences_(std::move(sequences)), vocabulary_(vocabulary), on_tokens_(std::move(on_tokens)) {
  std::erase_if(sequences_, [](const Tokens& sequence) { return sequence.size() < 3; });
  if (sequences_.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "there is nothing to score: a chunk needs 3 tokens");
  }
  for (const Tokens& sequence : sequences_) {
    counts_.push_back(sequence.size() - 1 - sequence.size() / 2);
    starts_.push_back(starts_.back() + counts_.back());
  }
  const std::uint64_t token_bytes = vocabulary * sizeof(std::uint16_t);
  // With less, a long chunk would be run again for every few of its tokens.
  const std::uint64_t least = token_bytes * std::min(std::ranges::max(counts_), 16U);
  if (max_memory < least) {
    throw Error(ErrorCode::kLimit,
                fmt::format("the predictions of this model need `max_memory` {} or more", least));
  }
  verdicts_.resize(std::min(max_memory / token_bytes, tokens()));
  probabilities_.resize(verdicts_.size());
}

std::uint64_t Judge::index_of(TokenPlace place) const {
  return starts_[place.sequence] + place.position - sequences_[place.sequence].size() / 2;
}

std::size_t Judge::sequence_of(std::uint64_t index) const {
  return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
}

bool Judge::advance() {
  first_ = end_;
  end_ = std::min<std::uint64_t>(first_ + verdicts_.size(), tokens());
  // A sequence that two windows share runs twice, so only one that fills a window is cut.
  if (const std::uint64_t start = starts_[sequence_of(end_)]; start > first_) end_ = start;
  return first_ < end_;
}

// The divergence is the model's cross-entropy less the base's own. Both weigh by the same rounded
// probabilities, so their rounding cancels but for a share of the difference, and has no bias.
Judge::TokenScore Judge::score_token(const LogitsSink::Row& row, bool is_base) {
  const Softmax softmax = softmax_of(row.logits);
  const std::uint64_t at = index_of(row.place) - first_;
  if (is_base) {
    probabilities_[at].resize(vocabulary_);
    store_probabilities(row.logits, softmax, probabilities_[at]);
  }
  const double entropy = cross_entropy(probabilities_[at], row.logits, softmax);
  if (is_base) verdicts_[at] = {softmax.top, entropy};
  const Token next = sequences_[row.place.sequence][row.place.position + 1];
  return {entropy - verdicts_[at].entropy,
          std::log(softmax.sum) - (row.logits[next] - softmax.largest),
          softmax.top == verdicts_[at].top};
}

void Judge::score(Runner& runner, Scores& scores, bool is_base) {
  const auto wants = [&](TokenPlace place) {
    const std::size_t length = sequences_[place.sequence].size();
    return place.position >= length / 2 && place.position + 1 < length &&
           index_of(place) >= first_ && index_of(place) < end_;
  };
  const auto take = [&](std::span<const LogitsSink::Row> rows) {
    std::vector<TokenScore> results(rows.size());
    parallel_for(rows.size(), runner.threads(),
                 [&](std::uint64_t i) { results[i] = score_token(rows[i], is_base); });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!std::isfinite(results[i].kld)) throw runner.not_finite();
      const std::uint32_t sequence = rows[i].place.sequence;
      scores.kld[sequence] += results[i].kld;
      scores.same_top[sequence] += results[i].is_same_top ? 1 : 0;
      scores.surprise[sequence] += results[i].surprise;
      scores.klds.add(static_cast<float>(results[i].kld));
    }
    on_tokens_(rows.size());
  };
  const std::size_t first = sequence_of(first_);
  runner.run(std::span(sequences_).subspan(first, sequence_of(end_ - 1) + 1 - first), first,
             nullptr, {wants, take});
}

}  // namespace quantmill
