// The byte order of tensor data in big-endian files.
#pragma once

#include <cstddef>
#include <span>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// False for the types that pack code bits into wider words, which no two writers need swap alike.
bool has_settled_byte_order(DType type) noexcept;

/// Swaps each multi-byte field of whole blocks, of a type whose order is settled.
void swap_byte_order(DType type, std::span<std::byte> blocks) noexcept;

}  // namespace quantmill
