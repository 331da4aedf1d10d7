// Integers that are packed into 32-bit words.
#pragma once

#include <cstdint>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// Unsigned fields of 1 to 8 bits, from the lowest bit of the first word on and without gaps.
struct BitPacking {
  enum class Along : std::uint8_t { kRows, kColumns };

  std::uint64_t bits;
  Along along = Along::kRows;  ///< Whether each row or each column is one run of fields.
  /// One was taken from each field: from whole words if they hold whole fields, so that a zero
  /// borrowed from the next field, and otherwise modulo 2^bits.
  bool less_one = false;

  /// The shape of the words that hold a matrix.
  Shape words_for(const Shape& matrix) const;
};

/// The matrix of I8 that an I32 one holds: each field minus 2^(bits - 1). `words` must have the
/// shape that words_for() gives.
SourcePtr unpacked(SourcePtr words, const Shape& matrix, const BitPacking& packing);

}  // namespace quantmill
