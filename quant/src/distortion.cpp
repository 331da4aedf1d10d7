#include "quantmill/quant/distortion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "float_mode.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

/// Value i goes into partial sum i % kWays, so the compiler can use vectors without reordering.
constexpr std::size_t kWays = 4;

template <class Weight>
void add_row(Distortion& sums, const float* x, const float* y, std::size_t count,
             const Weight& weight) {
  double error[kWays] = {};
  double signal[kWays] = {};
  double correlation[kWays] = {};
  double largest[kWays] = {};
  const auto add = [&](std::size_t i, std::size_t way) {
    const double miss = double{x[i]} - y[i];
    const double weighted = weight(i) * x[i];
    error[way] += weight(i) * miss * miss;
    signal[way] += weighted * x[i];
    correlation[way] += weighted * y[i];
    largest[way] = std::abs(miss) > largest[way] ? std::abs(miss) : largest[way];
  };
  std::size_t i = 0;
  for (; i + kWays <= count; i += kWays) {
#pragma omp simd
    for (std::size_t way = 0; way < kWays; ++way) add(i + way, way);
  }
  for (; i < count; ++i) add(i, 0);
  for (std::size_t way = 0; way < kWays; ++way) {
    sums.merge({0, error[way], signal[way], correlation[way], largest[way]});
  }
  sums.count += count;
}

}  // namespace

void Distortion::add(std::span<const float> original, std::span<const float> approximation,
                     std::span<const float> weights) {
  if (original.size() != approximation.size() ||
      (!weights.empty() && original.size() % weights.size() != 0)) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("cannot compare {} values with {}, under {} weights", original.size(),
                            approximation.size(), weights.size()));
  }
  const StandardFloatMode mode;
  if (weights.empty()) {
    add_row(*this, original.data(), approximation.data(), original.size(),
            [](std::size_t /*column*/) { return 1.0; });
    return;
  }
  for (std::size_t at = 0; at < original.size(); at += weights.size()) {
    add_row(*this, &original[at], &approximation[at], weights.size(),
            [&](std::size_t column) { return double{weights[column]}; });
  }
}

void Distortion::merge(const Distortion& other) noexcept {
  count += other.count;
  squared_error += other.squared_error;
  squared_signal += other.squared_signal;
  correlation += other.correlation;
  max_error = std::max(max_error, other.max_error);
}

double Distortion::relative_error() const noexcept {
  return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_signal);
}

}  // namespace quantmill
