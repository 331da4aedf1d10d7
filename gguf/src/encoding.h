// How the fields of a little-endian header of version 3 are sized and written.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "quantmill/gguf/value.h"

// X(enumerator of ValueType, C++ type) for each fixed-size value type.
#define QUANTMILL_SCALARS(X) \
  X(kU8, std::uint8_t)       \
  X(kI8, std::int8_t)        \
  X(kU16, std::uint16_t)     \
  X(kI16, std::int16_t)      \
  X(kU32, std::uint32_t)     \
  X(kI32, std::int32_t)      \
  X(kF32, float)             \
  X(kBool, bool)             \
  X(kU64, std::uint64_t)     \
  X(kI64, std::int64_t)      \
  X(kF64, double)

namespace quantmill {

static_assert(std::endian::native == std::endian::little, "quantmill needs a little-endian host");

inline constexpr std::string_view kGgufMagic = "GGUF";
inline constexpr std::uint32_t kGgufVersion = 3;

/// The bytes of one value of this type, or 0 for strings and arrays.
constexpr std::size_t scalar_bytes(ValueType type) noexcept {
#define QUANTMILL_ENTRY(name, T) \
  if (type == ValueType::name) return sizeof(T);
  QUANTMILL_SCALARS(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY
  return 0;
}

/// For sizes below 2^63 and alignments below 2^32, which cannot overflow.
constexpr std::uint64_t padded(std::uint64_t size, std::uint64_t alignment) noexcept {
  return (size + alignment - 1) / alignment * alignment;
}

/// Throws kLimit, as in "`what` is 7, which exceeds the limit of 5".
[[noreturn]] void refuse_limit(std::string_view what, std::uint64_t amount, std::uint64_t limit);

inline void check_limit(std::string_view what, std::uint64_t amount, std::uint64_t limit) {
  if (amount > limit) refuse_limit(what, amount, limit);
}

/// Appends fields to a buffer.
struct FieldWriter {
  std::vector<std::byte> bytes;

  void raw(std::span<const std::byte> part);
  template <class T>
  void number(T value) {
    raw(std::as_bytes(std::span(&value, 1)));
  }
  void length(std::uint64_t count) { number(count); }
  void string(std::string_view text) {
    length(text.size());
    raw(std::as_bytes(std::span(text)));
  }
};

}  // namespace quantmill
