// The bounded cursor through which every byte of a header is read.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "encoding.h"
#include "quantmill/gguf/limits.h"
#include "quantmill/tensor/text.h"

namespace quantmill {

/// How a file differs from a little-endian one of version 3.
struct Dialect {
  bool big_endian = false;
  bool short_lengths = false;  ///< Version 1 has 32-bit counts, lengths and dimensions.
};

/// Reads fields from the start of `bytes`, which must outlive it. It throws kTruncated at their end
/// and kLimit after `limit` of them, and allocates only in proportion to what it has read.
class Cursor {
 public:
  explicit Cursor(const Bytes& bytes, Dialect dialect = {},
                  std::uint64_t limit = limits::kHeaderBytes) noexcept
      : bytes_(bytes), dialect_(dialect), end_(std::min<std::uint64_t>(bytes.size(), limit)) {}

  std::size_t position() const noexcept { return position_; }
  std::size_t length_bytes() const noexcept { return dialect_.short_lengths ? 4 : 8; }

  /// Throws unless `size` more bytes can be read.
  void require(std::uint64_t size) const {
    if (size > end_ - position_) refuse(size);
  }

  std::span<const std::byte> take(std::uint64_t size) {
    require(size);
    position_ += size;
    return bytes_.span().subspan(position_ - size, size);
  }

  template <class T>
  T number() {
    std::array<std::byte, sizeof(T)> field;
    std::memcpy(field.data(), take(sizeof(T)).data(), sizeof(T));
    if (dialect_.big_endian) std::ranges::reverse(field);
    return std::bit_cast<T>(field);
  }

  std::uint64_t length() {
    return dialect_.short_lengths ? number<std::uint32_t>() : number<std::uint64_t>();
  }

  /// A length of at most `limit`, which messages call `what`.
  std::uint64_t length(std::string_view what, std::uint64_t limit) {
    const std::uint64_t amount = length();
    check_limit(what, amount, limit);
    return amount;
  }

  std::string_view string(std::string_view what = "the length of a string",
                          std::uint64_t limit = limits::kStringBytes) {
    return as_text(take(length(what, limit)));
  }

  ValueType value_type();

  /// Checks a value and moves past it.
  void skip(ValueType type, std::size_t depth = 0);

  /// A view of the next value, or a copy in the usual form if it is stored in another.
  Value value(ValueType type);

 private:
  [[noreturn]] void refuse(std::uint64_t size) const;
  void skip_scalars(ValueType type, std::uint64_t count);
  void skip_strings(std::uint64_t count);
  void transcode(ValueType type, FieldWriter& out, std::size_t depth);

  const Bytes& bytes_;
  Dialect dialect_;
  std::size_t end_;
  std::size_t position_ = 0;
  bool odd_bool_ = false;  ///< Whether a truth value other than 0 and 1 has been skipped.
};

}  // namespace quantmill
