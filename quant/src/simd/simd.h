// The SIMD layer: the only code that knows instruction sets, intrinsics or xsimd.
//
// The build compiles every kernel once per target, into the namespace QUANTMILL_TARGET. A target
// supplies the vectors F and I of kLanes floats and int32s, the mask M, the vector of bytes B, and
// the operations that plain.h defines in plain C++. All of them give the same bits on every target,
// except that the float min() and max() may pick either zero and take no NaN.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#define QUANTMILL_INLINE inline __attribute__((always_inline))
#define QUANTMILL_INLINED __attribute__((always_inline))  // For lambdas.
#ifndef QUANTMILL_UNROLL
#define QUANTMILL_UNROLL _Pragma("GCC unroll 256")
#endif

namespace quantmill::QUANTMILL_TARGET {

using Byte = std::uint8_t;

template <class To, class From>
QUANTMILL_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

/// Reads an unaligned little-endian number or vector.
template <class T>
QUANTMILL_INLINE T read(const void* from) {
  if constexpr (sizeof(T) == 32) {
    // g++ would copy it to the stack in halves, and the load from there would stall.
    struct __attribute__((packed, may_alias)) Unaligned {
      std::int32_t __attribute__((vector_size(32))) words;
    };
    const auto words = static_cast<const Unaligned*>(from)->words;
    return __builtin_bit_cast(T, words);
  } else {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
}

}  // namespace quantmill::QUANTMILL_TARGET

#if defined(QUANTMILL_TARGET_AVX512)
#include "simd/avx512.h"
#elif defined(QUANTMILL_TARGET_AVX2)
#include "simd/avx2.h"
#elif defined(QUANTMILL_TARGET_NEON) || defined(QUANTMILL_TARGET_NEON_DOT)
#include "simd/neon.h"
#else
#include "simd/plain.h"
#endif

namespace quantmill::QUANTMILL_TARGET {

QUANTMILL_INLINE I bits(F value) { return __builtin_bit_cast(I, value); }
QUANTMILL_INLINE F from_bits(I value) { return __builtin_bit_cast(F, value); }
QUANTMILL_INLINE F zero() { return splat(0.0F); }
QUANTMILL_INLINE F abs(F value) { return from_bits(bits(value) & splat(0x7FFFFFFF)); }
QUANTMILL_INLINE I sign_bit(F value) { return bits(value) & splat(INT32_MIN); }
/// Use this in place of unary minus, which some of xsimd's targets compute as 0 − x, losing −0.
QUANTMILL_INLINE F negated(F value) { return from_bits(bits(value) ^ splat(INT32_MIN)); }
/// `value`, negated where `sign` is negative.
QUANTMILL_INLINE F times_sign(F value, F sign) { return from_bits(bits(value) ^ sign_bit(sign)); }

// No alignment is needed. The name keeps argument-dependent look-up from finding xsimd::store.
QUANTMILL_INLINE F load(const float* from) { return read<F>(from); }
QUANTMILL_INLINE I load(const std::int32_t* from) { return read<I>(from); }
QUANTMILL_INLINE void write(void* to, F value) { std::memcpy(to, &value, sizeof value); }
QUANTMILL_INLINE void write(void* to, I value) { std::memcpy(to, &value, sizeof value); }

/// A vector with lane(k) in its k-th element of type T.
template <class Vector, class T, class Lane>
QUANTMILL_INLINE Vector vector_of(const Lane& lane) {
  constexpr int kCount = sizeof(Vector) / sizeof(T);
  T lanes[kCount];
  QUANTMILL_UNROLL
  for (int k = 0; k < kCount; ++k) lanes[k] = static_cast<T>(lane(k));
  return read<Vector>(lanes);
}

inline constexpr int kByteLanes = sizeof(B);
/// The bytes of B four at a time, since x86 cannot shift single ones.
using ByteWords = std::uint32_t __attribute__((vector_size(kByteLanes)));

template <class T>
QUANTMILL_INLINE I gather(const T* table, I index) {
  std::int32_t lanes[kLanes];
  write(lanes, index);
  return vector_of<I, std::int32_t>([&](int k) { return table[lanes[k]]; });
}

/// Hides what a pointer leads to. g++ 12 takes three instructions to make a vector of one known
/// integer, and one to load it.
template <class T>
QUANTMILL_INLINE const T* opaque(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// Adding this to a float below 2^22 rounds it, ties to even, and leaves the integer in the low
/// bits.
inline constexpr float kRounder = 0x1.8p23F;

/// The integer from `low` to `high` that is nearest to a·b + c, for a whole number c.
QUANTMILL_INLINE F round_within(F a, F b, float c, float low, float high) {
  // Positive floats order as their bits do, and integer comparison has the most ports.
  const I sum = bits(fma(a, b, splat(kRounder + c)));
  const I kept = min(max(sum, bits(splat(kRounder + low))), bits(splat(kRounder + high)));
  return from_bits(kept) - splat(kRounder);
}

/// 1 / `value`, and 0 where that would not be finite.
QUANTMILL_INLINE F inverse(F value) {
  const M usable = abs(value) >= splat(0x1p-127F);
  return divide(select(usable, splat(1.0F), zero()), select(usable, value, splat(1.0F)));
}

}  // namespace quantmill::QUANTMILL_TARGET
