// What a type would cost a tensor, measured by encoding a few of its rows.
#pragma once

#include <optional>
#include <vector>

#include "quantmill/quant/codec.h"
#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// Squared errors of a row.
struct RoundingError {
  double in_products;  ///< With a typical input.
  double in_lookups;   ///< Of its values, all alike.
};

/// Some rows of a tensor, with the weight of each value. All sums are means for one row, and are
/// the same on every machine.
class RoundingTrial {
 public:
  /// `importance` is null or fits the tensor, which has elements. Throws kNotFinite and kIo.
  RoundingTrial(const TensorSource& source, const Importance* importance);

  /// Empty if the values are too large for the type, whose blocks must divide the rows.
  std::optional<RoundingError> error(DType type, Effort effort, bool with_any_feedback) const;

  /// The squared error of a row's product with a typical input, after any error feedback.
  std::optional<double> squared_error(DType type, Effort effort) const {
    const std::optional<RoundingError> both = error(type, effort, true);
    return both ? std::optional(both->in_products) : std::nullopt;
  }

  /// What llama.cpp adds to that on a CPU, where it rounds the input to 8 bits: in blocks of 256
  /// for types with such blocks, and of 32 for the other quantized ones. Zero without importance.
  double squared_input_error(DType type) const noexcept;

  /// The square of that product, with the largest inputs clipped. Those are mostly a constant
  /// offset, against which every error would look small.
  double squared_signal() const noexcept { return squared_signal_; }
  /// The same for the median row.
  double median_squared_signal() const noexcept { return median_squared_signal_; }

 private:
  std::size_t rows_ = 0;
  std::vector<float> values_;
  // These have a weight for each value, or are empty. Errors count by the importance. The pivots
  // stand in for it, and for the encoder's weights, where a type takes feedback.
  std::vector<float> importance_;
  std::vector<float> encoder_weights_;
  std::vector<float> pivots_;
  std::vector<float> joint_pivots_;
  std::vector<float> damping_;  ///< The part of either pivot that stands for no input.
  double squared_signal_ = 0;
  double median_squared_signal_ = 0;
  double short_block_error_ = 0;
  double long_block_error_ = 0;
};

}  // namespace quantmill
