// The part of the SIMD layer that works on vectors of bytes: assembling them, and their products.
//
// B is one or two pieces of 16 bytes, and few operations cross from one piece to the other.
// pieces_plain.h defines what a target supplies. Sums of integers are exact on every target.
#pragma once

#include "simd/simd.h"

namespace quantmill::QUANTMILL_TARGET {

inline constexpr int kPieces = kByteLanes / 16;
/// How many of a block's scales or indices are unpacked at once. No block has fewer than eight.
inline constexpr int kFew = kByteLanes / 4;

using SignedB = std::int8_t __attribute__((vector_size(kByteLanes)));
using Shorts = std::uint16_t __attribute__((vector_size(kByteLanes)));
using FewInts = std::int32_t __attribute__((vector_size(kByteLanes)));
using FewFloats = float __attribute__((vector_size(kByteLanes)));
/// I, as the compiler's own vector.
using Quads = std::int32_t __attribute__((vector_size(sizeof(I))));

/// Bit k % 8 in byte k.
QUANTMILL_INLINE B own_bits() {
  return vector_of<B, Byte>([](int k) { return 1 << k % 8; });
}

}  // namespace quantmill::QUANTMILL_TARGET

#if defined(QUANTMILL_TARGET_AVX512) || defined(QUANTMILL_TARGET_AVX2)
#include "simd/pieces_x86.h"
#else
#include "simd/pieces_plain.h"
#endif

namespace quantmill::QUANTMILL_TARGET {

/// Adds the lanes in one fixed order.
template <class Vector>
QUANTMILL_INLINE float sum_of_lanes(Vector vector) {
  using Four = float __attribute__((vector_size(16)));
  Four fours[sizeof vector / 16];
  std::memcpy(fours, &vector, sizeof vector);
  QUANTMILL_UNROLL
  for (std::size_t k = 1; k < sizeof vector / 16; ++k) fours[0] += fours[k];
  return (fours[0][0] + fours[0][2]) + (fours[0][1] + fours[0][3]);
}

}  // namespace quantmill::QUANTMILL_TARGET
