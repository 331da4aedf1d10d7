#include "quantmill/tensor/tensor.h"

#include <fmt/core.h>

#include "quantmill/tensor/error.h"

namespace quantmill {

Tensor::Tensor(DType type, const Shape& shape, Bytes bytes)
    : type_(type), shape_(shape), bytes_(std::move(bytes)) {
  const std::uint64_t expected = byte_size(type, shape);
  if (bytes_.size() != expected) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("a {} tensor of shape {} has {} bytes, not {}", type_name(type),
                            shape.to_string(), expected, bytes_.size()));
  }
}

Tensor Tensor::rows(std::uint64_t first, std::uint64_t count) const {
  if (first > shape_.rows() || count > shape_.rows() - first) {
    throw Error(ErrorCode::kOutOfRange, fmt::format("{} rows from row {} are not within shape {}",
                                                    count, first, shape_.to_string()));
  }
  const std::uint64_t row_bytes = byte_size(type_, shape_.row_length());
  return {type_, {count, shape_.row_length()}, bytes_.slice(first * row_bytes, count * row_bytes)};
}

Tensor Tensor::operator[](std::uint64_t index) const {
  if (shape_.rank() == 0 || index >= shape_[0]) {
    throw Error(ErrorCode::kOutOfRange,
                fmt::format("index {} is not within shape {}", index, shape_.to_string()));
  }
  const Shape item(shape_.dims().subspan(1));
  const std::uint64_t item_bytes = byte_size(type_, item);
  return {type_, item, bytes_.slice(index * item_bytes, item_bytes)};
}

}  // namespace quantmill
