// A type and a shape over shared bytes.
#pragma once

#include <cstdint>

#include "quantmill/tensor/bytes.h"
#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {

/// A cheap value: copies and views share the little-endian, row-major bytes and keep them alive.
class Tensor {
 public:
  /// An F32 tensor with no elements.
  Tensor() = default;
  /// Throws kBadShape if the type cannot have this shape, and kSizeMismatch if the bytes do not
  /// fit.
  Tensor(DType type, const Shape& shape, Bytes bytes);

  DType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  const Bytes& bytes() const noexcept { return bytes_; }

  /// A view of `count` rows from `first` on, counted through all outer dimensions, as a matrix.
  /// Throws kOutOfRange.
  Tensor rows(std::uint64_t first, std::uint64_t count) const;

  /// A view of one item of the outermost dimension: an expert of a stack, or a row of a matrix.
  /// Throws kOutOfRange, and kBadShape if that would cut a block.
  Tensor operator[](std::uint64_t index) const;

 private:
  DType type_ = DType::F32;
  Shape shape_{0};
  Bytes bytes_;
};

}  // namespace quantmill
