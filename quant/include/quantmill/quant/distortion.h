// The measure of error that the commands, tests and benchmarks share.
#pragma once

#include <cstdint>
#include <span>

namespace quantmill {

/// Sums over pairs of an original value x and its approximation y, with a weight w per column.
struct Distortion {
  std::uint64_t count = 0;
  double squared_error = 0;   ///< Σ w·(x − y)²
  double squared_signal = 0;  ///< Σ w·x²
  double correlation = 0;     ///< Σ w·x·y
  double max_error = 0;       ///< The largest |x − y|.

  /// Adds whole rows. `weights` has one value per column, or is empty for w = 1. The sums are the
  /// same on every machine.
  void add(std::span<const float> original, std::span<const float> approximation,
           std::span<const float> weights = {});
  void merge(const Distortion& other) noexcept;

  /// √(Σ w·(x − y)² / Σ w·x²), and 0 where there is no error.
  double relative_error() const noexcept;
};

}  // namespace quantmill
