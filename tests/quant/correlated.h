// Inputs whose feedback is known in closed form.
#pragma once

#include "quant/samples.h"

namespace quantmill::test {

/// Each input is kRho times the next one to be rounded, plus noise of its own, and each panel's
/// last stands alone. R then holds only −kRho beside its diagonal.
class ChainedInputs {
 public:
  static constexpr float kRho = 0.8F;

  /// The groups of each panel are rounded last to first.
  ChainedInputs(std::size_t row_length, std::size_t width)
      : width_(width),
        pivots_(row_length, 1 - kRho * kRho),
        joint_pivots_(row_length),
        carry_(Feedback::carry_values(row_length, width)) {
    for (std::size_t first = 0; first < row_length; first += width) {
      const std::size_t columns = std::min(width, row_length - first);
      for (int group = static_cast<int>(columns / 32); group-- > 0;) order_.push_back(group);
      float* panel = &carry_[Feedback::carry_values(first, width)];
      for (std::size_t i = 0; i + 1 < columns; ++i) panel[Feedback::carry_index(i, i + 1)] = -kRho;
      pivots_[first + columns - 1] = 1;
    }
    for (std::size_t i = row_length; i-- > 0;) {
      joint_pivots_[i] = pivots_[i] + (i % 8 == 7 ? 0 : kRho * kRho * joint_pivots_[i + 1]);
    }
  }

  Feedback feedback() const { return {width_, order_, pivots_, joint_pivots_, carry_}; }

  /// The sum over rows of (x − y)·H·(x − y), which is the squared error of the matrix's output.
  double output_error(const Floats& x, const Floats& y) const {
    double total = 0;
    double carried = 0;
    for (std::size_t at = 0; at < x.size(); ++at) {
      const std::size_t i = at % pivots_.size();
      const std::size_t place = at - i % width_ + std::size_t{32} * order_[i / 32] + i % 32;
      carried = (i % width_ == 0 ? 0 : kRho * carried) + x[place] - y[place];
      total += pivots_[i] * carried * carried;
    }
    return total;
  }

 private:
  std::size_t width_;
  std::vector<std::int32_t> order_;
  Floats pivots_;
  Floats joint_pivots_;
  Floats carry_;
};

}  // namespace quantmill::test
