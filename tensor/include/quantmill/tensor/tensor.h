// A type and a shape over shared bytes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>

#include "quantmill/tensor/bytes.h"
#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/element.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {

/// A cheap value: copies and views share the little-endian, row-major bytes and keep them alive.
/// The first write to shared or mapped bytes takes a private copy, so it changes no other tensor
/// and no file.
class Tensor {
 public:
  /// An F32 tensor with no elements.
  Tensor() = default;
  /// Throws kBadShape if the type cannot have this shape, and kSizeMismatch if the bytes do not
  /// fit.
  Tensor(DType type, const Shape& shape, Bytes bytes);

  /// A tensor whose bytes are all zero.
  static Tensor zeros(DType type, const Shape& shape);
  /// A tensor to fill through writable_bytes().
  static Tensor uninitialized(DType type, const Shape& shape);

  /// A copy of `values`, whose C++ type gives the element type. Throws kSizeMismatch.
  template <std::ranges::contiguous_range Values>
  requires Element<std::ranges::range_value_t<Values>>
  static Tensor from_values(const Shape& shape, const Values& values) {
    return {ElementType<std::ranges::range_value_t<Values>>::value, shape,
            Bytes::copy_of(std::as_bytes(std::span(values)))};
  }

  DType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  const Bytes& bytes() const noexcept { return bytes_; }

  /// A view of `count` rows from `first` on, counted through all outer dimensions, as a matrix.
  /// Throws kOutOfRange.
  Tensor rows(std::uint64_t first, std::uint64_t count) const;

  /// A view of one item of the outermost dimension: an expert of a stack, or a row of a matrix.
  /// Throws kOutOfRange, and kBadShape if that would cut a block.
  Tensor operator[](std::uint64_t index) const;

  /// A view of the same bytes in another shape. Throws kSizeMismatch if the number of elements
  /// differs, and kBadShape if a row would cut a block.
  Tensor reshape(const Shape& shape) const;

  /// An equal tensor in new, aligned memory.
  Tensor clone() const;

  /// Whether the elements lie at addresses that their C++ type can have. A file need not see to it.
  bool is_aligned() const noexcept;

  /// The elements, without a copy. Throws kTypeMismatch unless T stores this tensor's type, and
  /// kUnsupported unless they are aligned.
  template <Element T>
  std::span<const T> values() const {
    check_view(ElementType<T>::value);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  /// The bytes for writing. Finish writing before you copy the tensor or take a view of it.
  std::span<std::byte> writable_bytes() { return bytes_.writable(); }

  /// The elements for writing, on the same terms. Throws kTypeMismatch.
  template <Element T>
  std::span<T> writable_values() {
    prepare_writing(ElementType<T>::value);
    return {reinterpret_cast<T*>(bytes_.writable().data()), bytes_.size() / sizeof(T)};
  }

  /// One element of a plain type, with one index per dimension, under the rules of cast().
  /// Throws kOutOfRange, and kTypeMismatch for a block type.
  double get(std::span<const std::uint64_t> index) const;
  double get(std::initializer_list<std::uint64_t> index) const { return get(std::span(index)); }
  void set(std::span<const std::uint64_t> index, double value);
  void set(std::initializer_list<std::uint64_t> index, double value) {
    set(std::span(index), value);
  }

  /// Whether the type, the shape and every byte are the same.
  bool operator==(const Tensor& other) const noexcept;

 private:
  void check_view(DType type) const;
  void prepare_writing(DType type);

  DType type_ = DType::F32;
  Shape shape_{0};
  Bytes bytes_;
};

}  // namespace quantmill
