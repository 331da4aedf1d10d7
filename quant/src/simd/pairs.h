// Two signed 16-bit numbers in each lane, for work that needs little precision.
#pragma once

#include "simd/pieces.h"

namespace quantmill::QUANTMILL_TARGET {

using Pairs = std::int16_t __attribute__((vector_size(sizeof(I))));

/// The low 16 bits of each.
QUANTMILL_INLINE Pairs pair_of(I first, I second) {
  return as<Pairs>((first & splat(0xFFFF)) | second << 16);
}

/// `number` everywhere.
QUANTMILL_INLINE Pairs splat_pairs(int number) {
  return Pairs{} + static_cast<std::int16_t>(number);
}

QUANTMILL_INLINE Pairs clamp_pairs(Pairs value, Pairs low, Pairs high) {
  const Pairs raised = value > low ? value : low;
  return raised < high ? raised : high;
}

/// `sum` + `term`, as a link of a chain that the compiler must not regroup.
QUANTMILL_INLINE I settled_sum(I sum, I term) { return as<I>(settled(as<Quads>(sum + term))); }

#if defined(QUANTMILL_TARGET_AVX512)

QUANTMILL_INLINE Pairs times_fraction(Pairs a, Pairs b) {
  return as<Pairs>(_mm512_mulhrs_epi16(as<__m512i>(a), as<__m512i>(b)));
}
QUANTMILL_INLINE I dot_pairs(Pairs a, Pairs b) {
  return _mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b));
}
QUANTMILL_INLINE Pairs pick_high_bytes(const void* table, Pairs index) {
  const __m512i repeated = _mm512_maskz_broadcast_i32x4(0xFFFF, read<__m128i>(table));
  return as<Pairs>(_mm512_shuffle_epi8(repeated, as<__m512i>(index)));
}

#else

#if defined(QUANTMILL_TARGET_AVX2)

QUANTMILL_INLINE Pairs times_fraction(Pairs a, Pairs b) {
  return as<Pairs>(_mm256_mulhrs_epi16(as<__m256i>(a), as<__m256i>(b)));
}
QUANTMILL_INLINE I dot_pairs(Pairs a, Pairs b) {
  return _mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b));
}

#elif defined(QUANTMILL_TARGET_NEON) || defined(QUANTMILL_TARGET_NEON_DOT)

QUANTMILL_INLINE Pairs times_fraction(Pairs a, Pairs b) {
  return as<Pairs>(vqrdmulhq_s16(as<int16x8_t>(a), as<int16x8_t>(b)));
}
QUANTMILL_INLINE I dot_pairs(Pairs a, Pairs b) {
  const auto x = as<int16x8_t>(a);
  const auto y = as<int16x8_t>(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

#else

QUANTMILL_INLINE I first_of(Pairs pairs) { return (as<I>(pairs) << 16) >> 16; }
QUANTMILL_INLINE I second_of(Pairs pairs) { return as<I>(pairs) >> 16; }

/// a·b / 2^15, with halves rounded up. Neither may be −2^15.
QUANTMILL_INLINE Pairs times_fraction(Pairs a, Pairs b) {
  return pair_of((first_of(a) * first_of(b) + 0x4000) >> 15,
                 (second_of(a) * second_of(b) + 0x4000) >> 15);
}

/// The sum of each lane's two products.
QUANTMILL_INLINE I dot_pairs(Pairs a, Pairs b) {
  return first_of(a) * first_of(b) + second_of(a) * second_of(b);
}

#endif

/// Each high byte, which is below 16, becomes that byte of `table`. The low bytes become anything.
QUANTMILL_INLINE Pairs pick_high_bytes(const void* table, Pairs index) {
  return as<Pairs>(pick(repeat_16(table), as<B>(index)));
}

#endif

}  // namespace quantmill::QUANTMILL_TARGET
