#include "quantmill/tensor/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "numbers.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

void require_type(DType actual, DType wanted) {
  if (actual != wanted) {
    throw Error(ErrorCode::kTypeMismatch, fmt::format("a {} tensor cannot be viewed as {}",
                                                      type_name(actual), type_name(wanted)));
  }
}

/// Where an element's bytes start.
std::size_t element_offset(const Tensor& tensor, std::span<const std::uint64_t> index) {
  require_plain(tensor.type());
  const Shape& shape = tensor.shape();
  if (!std::ranges::equal(index, shape.dims(), std::less())) {
    throw Error(ErrorCode::kOutOfRange, fmt::format("index [{}] is not within shape {}",
                                                    fmt::join(index, ", "), shape.to_string()));
  }
  std::uint64_t place = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) place = place * shape[axis] + index[axis];
  return place * block_bytes(tensor.type());
}

}  // namespace

Tensor::Tensor(DType type, const Shape& shape, Bytes bytes)
    : type_(type), shape_(shape), bytes_(std::move(bytes)) {
  const std::uint64_t expected = byte_size(type, shape);
  if (bytes_.size() != expected) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("a {} tensor of shape {} has {} bytes, not {}", type_name(type),
                            shape.to_string(), expected, bytes_.size()));
  }
}

Tensor Tensor::zeros(DType type, const Shape& shape) {
  Tensor tensor = uninitialized(type, shape);
  std::memset(tensor.writable_bytes().data(), 0, tensor.bytes_.size());
  return tensor;
}

Tensor Tensor::uninitialized(DType type, const Shape& shape) {
  return {type, shape, Bytes::allocate(byte_size(type, shape))};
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

Tensor Tensor::reshape(const Shape& shape) const {
  if (shape.elements() != shape_.elements()) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("shape {} has {} elements, but {} has {}", shape_.to_string(),
                            shape_.elements(), shape.to_string(), shape.elements()));
  }
  return {type_, shape, bytes_};
}

Tensor Tensor::clone() const { return {type_, shape_, Bytes::copy_of(bytes_.span())}; }

bool Tensor::is_aligned() const noexcept {
  const std::size_t alignment = is_plain(type_) ? std::min(block_bytes(type_), alignof(double)) : 1;
  return reinterpret_cast<std::uintptr_t>(bytes_.data()) % alignment == 0;
}

double Tensor::get(std::span<const std::uint64_t> index) const {
  double value = 0;
  cast(type_, bytes_.span().subspan(element_offset(*this, index), block_bytes(type_)), DType::F64,
       std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void Tensor::set(std::span<const std::uint64_t> index, double value) {
  const std::size_t offset = element_offset(*this, index);
  cast(DType::F64, std::as_bytes(std::span(&value, 1)), type_,
       writable_bytes().subspan(offset, block_bytes(type_)));
}

bool Tensor::operator==(const Tensor& other) const noexcept {
  return type_ == other.type_ && shape_ == other.shape_ &&
         std::ranges::equal(bytes_.span(), other.bytes_.span());
}

void Tensor::check_view(DType type) const {
  require_type(type_, type);
  if (!is_aligned()) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("these {} elements are not aligned, so only a clone can be viewed",
                            type_name(type_)));
  }
}

void Tensor::prepare_writing(DType type) {
  require_type(type_, type);
  if (!is_aligned()) *this = clone();
}

}  // namespace quantmill
