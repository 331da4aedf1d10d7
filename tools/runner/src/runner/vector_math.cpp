#include "runner/vector_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace quantmill {
namespace {

// Every CPU has vectors of this width, and beside the model these loops need no wider ones.
constexpr std::size_t kLanes = 4;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Words = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));

/// So many values are added as floats before their sum joins a double.
constexpr std::size_t kRun = 256;
constexpr float kNever = -std::numeric_limits<float>::infinity();

/// The values from `at` on, and `filler` past their end.
template <class Vector, class Value>
Vector load(std::span<const Value> values, std::size_t at, Value filler) {
  Vector vector = Vector{} + filler;
  if (at + kLanes <= values.size()) {
    std::memcpy(&vector, &values[at], sizeof vector);
  } else {
    for (std::size_t i = 0; at + i < values.size(); ++i) vector[i] = values[at + i];
  }
  return vector;
}

/// A NaN in `x` stays.
Floats at_least(Floats x, Floats least) { return x < least ? least : x; }

/// Within 3e-7 for x ≤ 0, where it stops at e⁻⁸⁰ to keep clear of subnormal numbers.
Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  x = at_least(x, Floats{} - 80.0F);
  const Floats shifted = x * 1.44269504F + kRounder;
  const Floats twos = shifted - kRounder;
  const Floats r = x - twos * 0.693359375F + twos * 2.12194440e-4F;
  const Floats square = r * r;
  const Floats series =
      (1.0F + r) + square * ((0.5F + r * (1.0F / 6)) +
                             square * ((1.0F / 24 + r * (1.0F / 120)) + square * (1.0F / 720)));
  return series * std::bit_cast<Floats>((std::bit_cast<Words>(shifted) + 127) << 23);
}

/// The sum of term(at) over the vectors of [first, end).
double sum_over(std::size_t first, std::size_t end, const auto& term) {
  double total = 0;
  for (; first < end; first += kRun) {
    Floats sums = {};
    for (std::size_t at = first; at < std::min(end, first + kRun); at += kLanes) sums += term(at);
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return total;
}

Floats odds_at(std::span<const float> logits, std::size_t at, float largest, float sharpness) {
  return exponential((load<Floats>(logits, at, kNever) - largest) * sharpness);
}

}  // namespace

float mean_square(std::span<const float> values) noexcept {
  const double sum = sum_over(0, values.size(), [&](std::size_t at) {
    const auto x = load<Floats>(values, at, 0.0F);
    return x * x;
  });
  return static_cast<float>(sum / static_cast<double>(values.size()));
}

void add_squares(std::span<const float> values, float weight, std::span<double> sums) noexcept {
#pragma omp simd
  for (std::size_t i = 0; i < values.size(); ++i) sums[i] += double{values[i]} * values[i] * weight;
}

Softmax softmax_of(std::span<const float> logits, float temperature) noexcept {
  float largest = kNever;
  std::size_t top = 0;
  for (std::size_t first = 0; first < logits.size(); first += kRun) {
    Floats most = Floats{} + kNever;
    for (std::size_t at = first; at < std::min(logits.size(), first + kRun); at += kLanes) {
      most = at_least(most, load<Floats>(logits, at, kNever));
    }
    if (const float here = std::max({most[0], most[1], most[2], most[3]}); here > largest) {
      largest = here;
      top = first;
    }
  }
  while (logits[top] < largest) ++top;
  const float sharpness = 1 / temperature;
  return {top, largest, sum_over(0, logits.size(), [&](std::size_t at) {
            return odds_at(logits, at, largest, sharpness);
          })};
}

std::size_t draw_token(std::span<const float> logits, const Softmax& softmax, float temperature,
                       double share) noexcept {
  const float sharpness = 1 / temperature;
  const auto odds = [&](std::size_t at) { return odds_at(logits, at, softmax.largest, sharpness); };
  double left = share * softmax.sum;
  for (std::size_t first = 0; first < logits.size(); first += kRun) {
    const std::size_t end = std::min(logits.size(), first + kRun);
    if (const double run = sum_over(first, end, odds); run <= left) {
      left -= run;
      continue;
    }
    for (std::size_t token = first; token < end; ++token) {
      left -= odds(token)[0];
      if (left < 0) return token;
    }
  }
  return softmax.top;  // Rounding left a sliver over.
}

void store_probabilities(std::span<const float> logits, const Softmax& softmax,
                         std::span<std::uint16_t> stored) noexcept {
  const auto scale = static_cast<float>(1 / softmax.sum);
  for (std::size_t at = 0; at < logits.size(); at += kLanes) {
    const Floats odds = odds_at(logits, at, softmax.largest, 1);
    // Smaller ones count for nothing, and their products would be subnormal.
    const auto bits = std::bit_cast<Words>((odds < 1e-20F ? Floats{} : odds) * scale);
    const auto halves = __builtin_convertvector((bits + 0x8000) >> 16, Halves);
    if (at + kLanes <= logits.size()) {
      std::memcpy(&stored[at], &halves, sizeof halves);
    } else {
      for (std::size_t i = 0; at + i < logits.size(); ++i) stored[at + i] = halves[i];
    }
  }
}

double cross_entropy(std::span<const std::uint16_t> stored, std::span<const float> logits,
                     const Softmax& softmax) noexcept {
  const auto log_sum = static_cast<float>(std::log(softmax.sum));
  return -sum_over(0, logits.size(), [&](std::size_t at) {
    const Words bits = __builtin_convertvector(load<Halves>(stored, at, std::uint16_t{0}), Words);
    // Some models rule tokens out with −∞, and 0·∞ is NaN.
    const Floats gaps =
        at_least(load<Floats>(logits, at, kNever) - softmax.largest, Floats{} - 1e4F);
    return std::bit_cast<Floats>(bits << 16) * (gaps - log_sum);
  });
}

}  // namespace quantmill
