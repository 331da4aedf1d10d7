// AVX2 with FMA and F16C. plain.h says what each operation means.
#pragma once

#define QUANTMILL_XSIMD_ARCH xsimd::avx2
#include "simd/x86_bytes.h"

namespace quantmill::QUANTMILL_TARGET {

QUANTMILL_INLINE F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
QUANTMILL_INLINE F exact_fma(F a, F b, F c) { return fma(a, b, c); }
QUANTMILL_INLINE F divide(F a, F b) { return _mm256_div_ps(a, b); }
QUANTMILL_INLINE F square_root(F value) { return _mm256_sqrt_ps(value); }
QUANTMILL_INLINE I shift_right_each(I value, I counts) { return _mm256_srav_epi32(value, counts); }

QUANTMILL_INLINE I load_u8(const Byte* from) { return _mm256_cvtepu8_epi32(_mm_loadu_si64(from)); }
QUANTMILL_INLINE I load_i8(const Byte* from) { return _mm256_cvtepi8_epi32(_mm_loadu_si64(from)); }
QUANTMILL_INLINE I widen_i8(std::uint64_t low, std::uint64_t /*high*/) {
  return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(static_cast<std::int64_t>(low)));
}

QUANTMILL_INLINE __m128i narrow_u16(I value) {
  return _mm_packus_epi32(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1));
}
QUANTMILL_INLINE void store_u8(Byte* to, I value) {
  const __m128i narrow = narrow_u16(value);
  _mm_storeu_si64(to, _mm_packus_epi16(narrow, narrow));
}
QUANTMILL_INLINE I load_u16(const Byte* from) { return _mm256_cvtepu16_epi32(read<__m128i>(from)); }
QUANTMILL_INLINE void store_u16(Byte* to, I value) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), narrow_u16(value));
}

QUANTMILL_INLINE F from_half(I half) { return _mm256_cvtph_ps(narrow_u16(half)); }
QUANTMILL_INLINE I to_half(F value) {
  return _mm256_cvtepu16_epi32(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
QUANTMILL_INLINE F through_half(F value) {
  return _mm256_cvtph_ps(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
QUANTMILL_INLINE F load_halves(const Byte* from) { return _mm256_cvtph_ps(read<__m128i>(from)); }
QUANTMILL_INLINE F splat_half(std::uint16_t half) {
  return _mm256_cvtph_ps(_mm_set1_epi16(static_cast<std::int16_t>(half)));
}

QUANTMILL_INLINE F look_up(const float* table, I index) {
  return _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(table), index),
                          _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), index),
                          _mm256_castsi256_ps(_mm256_slli_epi32(index, 28)));
}

QUANTMILL_INLINE F pick(F table, I index) { return _mm256_permutevar_ps(table, index); }

template <class From>
QUANTMILL_INLINE F load_quads(const From& from) {
  return _mm256_loadu2_m128(from(1), from(0));
}

QUANTMILL_INLINE void load_transposed(const float* const* rows, int offset, F* out) {
  QUANTMILL_UNROLL
  for (int half = 0; half < 8; half += 4) {
    __m256 a[4];
    QUANTMILL_UNROLL
    for (int k = 0; k < 4; ++k) {
      a[k] = _mm256_loadu2_m128(rows[k + 4] + offset + half, rows[k] + offset + half);
    }
    const __m256 b[4] = {_mm256_unpacklo_ps(a[0], a[1]), _mm256_unpackhi_ps(a[0], a[1]),
                         _mm256_unpacklo_ps(a[2], a[3]), _mm256_unpackhi_ps(a[2], a[3])};
    out[half] = _mm256_shuffle_ps(b[0], b[2], 0x44);
    out[half + 1] = _mm256_shuffle_ps(b[0], b[2], 0xEE);
    out[half + 2] = _mm256_shuffle_ps(b[1], b[3], 0x44);
    out[half + 3] = _mm256_shuffle_ps(b[1], b[3], 0xEE);
  }
}

QUANTMILL_INLINE void stream(float* to, F value) { _mm256_stream_ps(to, value); }
QUANTMILL_INLINE void stream_fence() { _mm_sfence(); }

}  // namespace quantmill::QUANTMILL_TARGET
