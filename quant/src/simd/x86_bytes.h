// The vector of bytes for AVX2 and AVX-512. No format has runs of fields that would fill a wider
// one.
#pragma once

#include "simd/batches.h"

namespace quantmill::QUANTMILL_TARGET {

using B = Byte __attribute__((vector_size(32)));

QUANTMILL_INLINE B repeat_16(const void* from) {
  return __builtin_bit_cast(B, _mm256_broadcastsi128_si256(read<__m128i>(from)));
}
QUANTMILL_INLINE B pick(B table, B index) {
  return __builtin_bit_cast(B, _mm256_shuffle_epi8(__builtin_bit_cast(__m256i, table),
                                                   __builtin_bit_cast(__m256i, index)));
}

}  // namespace quantmill::QUANTMILL_TARGET
