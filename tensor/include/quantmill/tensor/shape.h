// Checked tensor shapes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// Up to 8 dimensions, outermost first, so the last is the row length. The product of the non-zero
/// dimensions is below 2^63. A shape of rank 0 has one element.
class Shape {
 public:
  static constexpr std::size_t kMaxRank = 8;

  Shape() = default;
  /// Throws kBadShape for too many dimensions or elements.
  explicit Shape(std::span<const std::uint64_t> dims);
  Shape(std::initializer_list<std::uint64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}

  std::span<const std::uint64_t> dims() const noexcept { return {dims_.data(), rank_}; }
  std::size_t rank() const noexcept { return rank_; }
  std::uint64_t operator[](std::size_t axis) const noexcept { return dims_[axis]; }

  std::uint64_t row_length() const noexcept { return rank_ == 0 ? 1 : dims_[rank_ - 1]; }
  /// The product of all dimensions but the last.
  std::uint64_t rows() const noexcept;
  std::uint64_t elements() const noexcept { return rows() * row_length(); }
  /// How many matrices are stacked, if the shape has elements.
  std::uint64_t matrices() const noexcept { return rank_ < 2 ? 1 : rows() / dims_[rank_ - 2]; }

  /// As in "[32000, 4096]".
  std::string to_string() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::uint64_t, kMaxRank> dims_{};
  std::size_t rank_ = 0;
};

/// The bytes of `count` values. Throws kBadShape if they are no whole blocks, or 2^63 bytes or
/// more.
std::uint64_t byte_size(DType type, std::uint64_t count);

/// The bytes of a tensor. Throws kBadShape likewise; a quantized type needs whole blocks in each
/// row.
std::uint64_t byte_size(DType type, const Shape& shape);

}  // namespace quantmill
