// Runs of plain elements as exact numbers, and back.
#pragma once

#include <cstddef>
#include <span>

#include "float_format.h"

namespace quantmill {

/// How many numbers to hold at a time on the stack.
inline constexpr std::size_t kNumberBatch = 64;

struct NumberCodec {
  void (*load)(const std::byte* source, std::span<Number> numbers) noexcept;
  void (*store)(std::span<const Number> numbers, std::byte* target) noexcept;
};

/// Both throw kTypeMismatch unless the type is plain.
void require_plain(DType type);
const NumberCodec& number_codec(DType type);

}  // namespace quantmill
