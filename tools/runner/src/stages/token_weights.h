// How much each token counts in the moments, from the size of its residual.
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
class TokenWeights final : public Observer {
 public:
  /// Runs a few tokens, to learn whether the first of a sequence will become a sink.
  static bool first_token_is_sink(Runner& runner);

  /// `places` are those of all tokens, in the order of their batches.
  TokenWeights(std::span<const TokenPlace> places, bool first_is_sink);

  void begin_batch(std::span<const TokenPlace> tokens) override;
  void see_residual(std::span<const float> mean_squares) override;
  void see_rows(std::size_t /*input*/, std::size_t /*matrix*/, std::span<const float> /*rows*/,
                std::span<const std::uint32_t> /*tokens*/) override {}
  /// Takes in the residuals that all batches have shown since the last call.
  void settle();

  /// As far as the model has run.
  bool is_sink(std::uint32_t token) const { return sinks_[token]; }
  /// For an input whose products have reached the residual that was seen last.
  float of(std::uint32_t token, Reach reach) const;

 private:
  float sink_weight_ = 1;
  std::vector<bool> sinks_;
  std::vector<float> sizes_;  ///< Each token's last mean square, over the usual one.
  std::vector<float> seen_;
  std::size_t batch_start_ = 0;
  std::size_t batch_end_ = 0;
};

}  // namespace quantmill
