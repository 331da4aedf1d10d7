#include "quantmill/tensor/shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

constexpr std::uint64_t kMaxCount = std::numeric_limits<std::int64_t>::max();

}  // namespace

Shape::Shape(std::span<const std::uint64_t> dims) : rank_(dims.size()) {
  if (rank_ > kMaxRank) {
    throw Error(ErrorCode::kBadShape,
                fmt::format("{} dimensions exceed the limit of {}", rank_, kMaxRank));
  }
  std::ranges::copy(dims, dims_.begin());
  std::uint64_t product = 1;
  for (const std::uint64_t dim : dims) {
    if (dim == 0) continue;
    if (__builtin_mul_overflow(product, dim, &product) || product > kMaxCount) {
      throw Error(ErrorCode::kBadShape,
                  fmt::format("the number of elements of shape {} overflows", to_string()));
    }
  }
}

std::uint64_t Shape::rows() const noexcept {
  std::uint64_t product = 1;
  for (std::size_t axis = 0; axis + 1 < rank_; ++axis) product *= dims_[axis];
  return product;
}

std::string Shape::to_string() const { return fmt::format("[{}]", fmt::join(dims(), ", ")); }

std::uint64_t byte_size(DType type, std::uint64_t count) {
  const TypeInfo& info = type_info(type);
  if (count % info.block_values != 0) {
    throw Error(ErrorCode::kBadShape,
                fmt::format("a row of {} values is not a multiple of {}'s block of {}", count,
                            info.name, info.block_values));
  }
  std::uint64_t bytes = 0;
  if (__builtin_mul_overflow(count / info.block_values, info.block_bytes, &bytes) ||
      bytes > kMaxCount) {
    throw Error(ErrorCode::kBadShape,
                fmt::format("the size of {} values of {} overflows", count, info.name));
  }
  return bytes;
}

std::uint64_t byte_size(DType type, const Shape& shape) {
  if (is_quantized(type)) byte_size(type, shape.row_length());
  return byte_size(type, shape.elements());
}

}  // namespace quantmill
