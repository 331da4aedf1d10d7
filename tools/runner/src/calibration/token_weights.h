// How much each token of a batch counts in the moments, from the size of its residual.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runner/runner.h"

namespace quantmill {

/// What the products of an input feed.
enum class Reach : std::uint8_t {
  kLaterTokens,  ///< Keys and values, which other tokens read.
  kOwnResidual,
  kLogits,
};

Reach reach_of(const SharedInput& input);

/// An attention sink is a token whose residual grows huge. Its inputs point elsewhere than all
/// others' and are rare, so feedback would push error into just those directions; yet every later
/// token reads its keys and values. So sinks count many times.
class TokenWeights {
 public:
  /// Runs a few tokens, to learn how large residuals are and whether the first token is a sink.
  explicit TokenWeights(Runner& runner);

  /// The sequences to come have about this many tokens.
  void set_sequence_length(double tokens);

  void begin_batch(std::span<const TokenPlace> tokens);
  void see_residual(std::span<const float> mean_squares);

  /// As far as the batch has shown.
  bool is_sink(std::uint32_t token) const { return sinks_[token]; }
  /// For an input whose products have reached the residual that was seen last.
  float of(std::uint32_t token, Reach reach) const;

 private:
  std::vector<float> usual_;  ///< At each norm, the median of the mean squares.
  bool first_is_sink_ = false;
  float sink_weight_ = 1;
  std::size_t norm_ = 0;
  std::vector<bool> sinks_;
  std::vector<float> sizes_;  ///< Each token's last mean square, over the usual one.
};

}  // namespace quantmill
