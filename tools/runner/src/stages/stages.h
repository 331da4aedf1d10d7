// Running many sequences through a model one weight at a time, in place of one batch at a time.
//
// libllama still does the work. Each step runs its whole graph for each batch, with all nodes
// outside the stage passed over, and with the few tensors that cross the cut put back in place. So
// it suits any architecture, and its memory does not grow with the number of layers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "quantmill/tensor/bytes.h"
#include "runner/runner.h"
#include "stages/graph_map.h"

namespace quantmill {

/// The tensors that cross a cut in one batch, as GraphCut::live numbers them.
using Snapshot = std::map<std::size_t, Bytes>;

struct InputRow {
  const float* values;
  std::uint32_t token;  ///< Among Stages::places().
  float gate = 1;       ///< What an expert's result is multiplied by.
};

/// All tokens, stopped before the products of one stage. It does not change.
struct Stream {
  std::optional<std::size_t> stage = {};  ///< Empty before the model's start.
  std::vector<Snapshot> batches = {};
  /// The stage's input, by matrix. It has no rows if they do not lie in memory as such.
  std::vector<std::vector<InputRow>> rows = {};
  /// For experts that share each token's row: all those rows, once each.
  std::vector<InputRow> shared_rows = {};
};

/// How to get from one stage to a later one.
struct Passage {
  const Replacements* replacements = nullptr;
  Observer* observer = nullptr;  ///< It sees residuals, and no rows.
};

/// A stage starts at the first product of one of the runner's inputs, and ends at the next stage.
class Stages {
 public:
  static constexpr std::size_t kLongestSequence = 1024;

  /// Longer sequences are cut off. The runner is of no other use while this lives. `poll` is
  /// called between batches, and may throw.
  Stages(Runner& runner, std::span<const Tokens> sequences, std::function<void()> poll);

  /// About what a Stream takes for each token.
  static std::uint64_t bytes_per_token(Runner& runner);

  std::size_t size() const noexcept { return cuts().size(); }
  /// The stage's place among Runner::inputs().
  std::size_t input_of(std::size_t stage) const { return cuts()[stage].input; }
  /// Of all tokens. Sequences keep their numbers.
  std::span<const TokenPlace> places() const noexcept { return places_; }

  /// Goes on to a later stage.
  Stream advance(const Stream& stream, std::size_t stage, const Passage& passage = {});
  /// Goes on to the logits.
  void finish(const Stream& stream, const Replacements& replacements, const LogitsSink& sink);

 private:
  struct Shaped {
    GraphMap map;
    /// The first node that differs when only one token's logits are asked for.
    std::size_t first_for_outputs = 0;
  };
  struct Batch {
    std::vector<Runner::Step> steps;
    std::size_t slots = 0;
    std::vector<std::uint32_t> tokens;  ///< For each step its number, or NodeProduct::kPadding.
    const Shaped* shaped = nullptr;
  };
  class Stretch;

  std::span<const GraphCut> cuts() const noexcept { return batches_.front().shaped->map.cuts; }
  void add_batch(std::span<const Tokens> sequences, std::span<const std::uint32_t> members,
                 std::size_t length);
  Shaped survey(const Batch& batch);
  void run(const Batch& batch, Stretch& stretch, Observer* observer, const LogitsSink& sink);

  Runner& runner_;
  std::function<void()> poll_;
  std::vector<Batch> batches_;
  std::map<std::pair<std::size_t, std::size_t>, Shaped> shapes_;
  std::vector<TokenPlace> places_;
};

}  // namespace quantmill
