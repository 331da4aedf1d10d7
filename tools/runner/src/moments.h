// The second moments of one matrix's inputs, and the error feedback that follows from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "quantmill/tools/plan/calibration.h"

namespace quantmill {

class Moments {
 public:
  /// Keeps joint moments within panels of `width` columns, or none for 0.
  Moments(std::size_t columns, std::size_t width);

  /// The memory that the joint moments take, once a token has come.
  static std::uint64_t bytes_for(std::size_t columns, std::size_t width) noexcept;

  void add(std::span<const float> rows, int threads);

  std::uint64_t tokens() const noexcept { return tokens_; }
  /// Each column's sum of squares.
  std::span<const double> squares() const noexcept { return squares_; }

  /// Damps and factors the joint moments, and frees them. Empty if there are none, or if they rest
  /// on so few tokens that plain importance does as well.
  std::optional<StoredFeedback> take_feedback(int threads);

 private:
  std::size_t width_;
  std::uint64_t tokens_ = 0;
  std::vector<double> squares_;
  /// For each panel, a square whose lower triangle, stored by columns, holds Σ x[i]·x[j].
  std::vector<std::vector<float>> panels_;
};

}  // namespace quantmill
