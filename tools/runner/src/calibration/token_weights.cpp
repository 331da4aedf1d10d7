#include "calibration/token_weights.h"

#include <algorithm>

#include "quantmill/tools/model/roles.h"

namespace quantmill {
namespace {

/// A residual with this many times the usual mean square marks a sink.
constexpr float kSinkSize = 16;
/// A sink counts as much as this share of its sequence.
constexpr double kSinkShare = 1.0 / 3;
constexpr std::uint32_t kProbeTokens = 32;

struct ResidualProbe final : Observer {
  void begin_batch(std::span<const TokenPlace> /*tokens*/) override {}
  void see_rows(std::size_t /*input*/, std::size_t /*matrix*/, std::span<const float> /*rows*/,
                std::span<const std::uint32_t> /*tokens*/) override {}
  void see_residual(std::span<const float> mean_squares) override {
    std::vector<float> sorted(mean_squares.begin(), mean_squares.end());
    std::ranges::sort(sorted);
    usual.push_back(sorted[(sorted.size() - 1) / 2]);
    first_is_sink |= mean_squares[0] > kSinkSize * usual.back();
  }

  std::vector<float> usual;
  bool first_is_sink = false;
};

}  // namespace

Reach reach_of(const SharedInput& input) {
  for (const std::string& name : input.weights) {
    const Role role = role_of(name);
    if (role == Role::kOutput || role == Role::kEmbedding) return Reach::kLogits;
    if (role == Role::kKey || role == Role::kValue || name.find("attn_kv") != std::string::npos) {
      return Reach::kLaterTokens;
    }
  }
  return Reach::kOwnResidual;
}

TokenWeights::TokenWeights(Runner& runner) {
  Tokens tokens = runner.tokenizer().tokenize(
      "The river rose for three days, and on the fourth the people of the town carried their "
      "books up to the school on the hill.");
  tokens.resize(
      std::clamp<std::size_t>(tokens.size(), 2, std::min(kProbeTokens, runner.longest_context())));
  ResidualProbe probe;
  runner.run({&tokens, 1}, 0, &probe);
  usual_ = std::move(probe.usual);
  first_is_sink_ = probe.first_is_sink;
}

void TokenWeights::set_sequence_length(double tokens) {
  sink_weight_ = static_cast<float>(std::max(1.0, kSinkShare * tokens));
}

void TokenWeights::begin_batch(std::span<const TokenPlace> tokens) {
  norm_ = 0;
  sizes_.assign(tokens.size(), 1);
  sinks_.clear();
  for (const TokenPlace& token : tokens) sinks_.push_back(first_is_sink_ && token.position == 0);
}

void TokenWeights::see_residual(std::span<const float> mean_squares) {
  const float usual = norm_ < usual_.size() ? usual_[norm_++] : 0;
  for (std::size_t token = 0; usual > 0 && token < sizes_.size(); ++token) {
    sizes_[token] = mean_squares[token] / usual;
    if (sizes_[token] > kSinkSize) sinks_[token] = true;
  }
}

float TokenWeights::of(std::uint32_t token, Reach reach) const {
  if (reach == Reach::kLogits) return 1;
  const float weight = sinks_[token] ? sink_weight_ : 1;
  // The next norm divides an error by the residual's size.
  return reach == Reach::kOwnResidual ? weight / std::max(sizes_[token], 1.0F) : weight;
}

}  // namespace quantmill
