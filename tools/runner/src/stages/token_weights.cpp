#include "stages/token_weights.h"

#include <algorithm>

#include "quantmill/tools/model/roles.h"

namespace quantmill {
namespace {

/// A residual with this many times the usual mean square marks a sink.
constexpr float kSinkSize = 16;
/// A sink counts as much as this share of a sequence of the mean length.
constexpr double kSinkShare = 1.0 / 3;
constexpr std::uint32_t kProbeTokens = 32;

float usual_square(std::span<const float> mean_squares) {
  std::vector<float> sorted(mean_squares.begin(), mean_squares.end());
  std::erase_if(sorted, [](float square) { return !(square >= 0); });
  if (sorted.empty()) return 0;
  const auto middle = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::ranges::nth_element(sorted, middle);
  return *middle;
}

struct ResidualProbe final : Observer {
  void begin_batch(std::span<const TokenPlace> /*tokens*/) override {}
  void see_rows(std::size_t /*input*/, std::size_t /*matrix*/, std::span<const float> /*rows*/,
                std::span<const std::uint32_t> /*tokens*/) override {}
  void see_residual(std::span<const float> mean_squares) override {
    first_is_sink |= mean_squares[0] > kSinkSize * usual_square(mean_squares);
  }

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

bool TokenWeights::first_token_is_sink(Runner& runner) {
  Tokens tokens = runner.tokenizer().tokenize(
      "The river rose for three days, and on the fourth the people of the town carried their "
      "books up to the school on the hill.");
  tokens.resize(
      std::clamp<std::size_t>(tokens.size(), 2, std::min(kProbeTokens, runner.longest_context())));
  ResidualProbe probe;
  runner.run({&tokens, 1}, 0, &probe);
  return probe.first_is_sink;
}

TokenWeights::TokenWeights(std::span<const TokenPlace> places, bool first_is_sink)
    : sizes_(places.size(), 1) {
  const auto sequences = std::ranges::count(places, 0U, &TokenPlace::position);
  sink_weight_ = static_cast<float>(std::max(
      1.0, kSinkShare * static_cast<double>(places.size()) / static_cast<double>(sequences)));
  for (const TokenPlace& place : places) sinks_.push_back(first_is_sink && place.position == 0);
}

void TokenWeights::begin_batch(std::span<const TokenPlace> tokens) {
  batch_start_ = batch_end_;
  batch_end_ += tokens.size();
}

void TokenWeights::see_residual(std::span<const float> mean_squares) {
  seen_.resize(sizes_.size());
  std::ranges::copy(mean_squares, &seen_.at(batch_start_));
}

void TokenWeights::settle() {
  const float usual = usual_square(seen_);
  for (std::size_t token = 0; usual > 0 && token < sizes_.size(); ++token) {
    sizes_[token] = seen_[token] / usual;
    if (sizes_[token] > kSinkSize) sinks_[token] = true;
  }
  seen_.clear();
  batch_end_ = 0;
}

float TokenWeights::of(std::uint32_t token, Reach reach) const {
  if (reach == Reach::kLogits) return 1;
  const float weight = sinks_[token] ? sink_weight_ : 1;
  // The next norm divides an error by the residual's size.
  return reach == Reach::kOwnResidual ? weight / std::max(sizes_[token], 1.0F) : weight;
}

}  // namespace quantmill
