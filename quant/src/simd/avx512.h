// AVX-512 (F, CD, DQ, BW and VL). plain.h says what each operation means.
#pragma once

#define QUANTMILL_XSIMD_ARCH xsimd::avx512bw
#include "simd/x86_bytes.h"

namespace quantmill::QUANTMILL_TARGET {

QUANTMILL_INLINE F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }
QUANTMILL_INLINE F exact_fma(F a, F b, F c) { return fma(a, b, c); }
QUANTMILL_INLINE F divide(F a, F b) { return _mm512_div_ps(a, b); }
QUANTMILL_INLINE F square_root(F value) { return _mm512_sqrt_ps(value); }
QUANTMILL_INLINE I shift_right_each(I value, I counts) { return _mm512_srav_epi32(value, counts); }

QUANTMILL_INLINE I load_u8(const Byte* from) { return _mm512_cvtepu8_epi32(read<__m128i>(from)); }
QUANTMILL_INLINE I load_i8(const Byte* from) { return _mm512_cvtepi8_epi32(read<__m128i>(from)); }
QUANTMILL_INLINE void store_u8(Byte* to, I value) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(value));
}
QUANTMILL_INLINE I widen_i8(std::uint64_t low, std::uint64_t high) {
  return _mm512_cvtepi8_epi32(
      _mm_set_epi64x(static_cast<std::int64_t>(high), static_cast<std::int64_t>(low)));
}

QUANTMILL_INLINE __m256i load_32_bytes(const Byte* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}
QUANTMILL_INLINE I load_u16(const Byte* from) { return _mm512_cvtepu16_epi32(load_32_bytes(from)); }
QUANTMILL_INLINE void store_u16(Byte* to, I value) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtepi32_epi16(value));
}

QUANTMILL_INLINE F from_half(I half) { return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(half)); }
QUANTMILL_INLINE I to_half(F value) {
  return _mm512_cvtepu16_epi32(_mm512_maskz_cvtps_ph(0xFFFF, value, _MM_FROUND_TO_NEAREST_INT));
}
QUANTMILL_INLINE F through_half(F value) {
  return _mm512_cvtph_ps(_mm512_maskz_cvtps_ph(0xFFFF, value, _MM_FROUND_TO_NEAREST_INT));
}
QUANTMILL_INLINE F load_halves(const Byte* from) { return _mm512_cvtph_ps(load_32_bytes(from)); }
QUANTMILL_INLINE F splat_half(std::uint16_t half) {
  return _mm512_cvtph_ps(_mm256_set1_epi16(static_cast<std::int16_t>(half)));
}

QUANTMILL_INLINE F look_up(const float* table, I index) {
  return _mm512_permutexvar_ps(index, _mm512_loadu_ps(table));
}

QUANTMILL_INLINE F pick(F table, I index) { return _mm512_permutevar_ps(table, index); }

template <class From>
QUANTMILL_INLINE F load_quads(const From& from) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu2_m128(from(1), from(0))),
                            _mm256_loadu2_m128(from(3), from(2)), 1);
}

QUANTMILL_INLINE void load_transposed(const float* const* rows, int offset, F* out) {
  QUANTMILL_UNROLL
  for (int half = 0; half < 16; half += 8) {
    // Loading into halves does the first of four rounds of shuffles.
    __m512 a[8];
    __m512 b[8];
    QUANTMILL_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int row = k + (k & 4);
      a[k] = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(rows[row] + offset + half)),
                                _mm256_loadu_ps(rows[row + 4] + offset + half), 1);
    }
    QUANTMILL_UNROLL
    for (int k = 0; k < 8; k += 2) {
      b[k] = _mm512_unpacklo_ps(a[k], a[k + 1]);
      b[k + 1] = _mm512_unpackhi_ps(a[k], a[k + 1]);
    }
    QUANTMILL_UNROLL
    for (int k = 0; k < 8; k += 4) {
      a[k] = _mm512_shuffle_ps(b[k], b[k + 2], 0x44);
      a[k + 1] = _mm512_shuffle_ps(b[k], b[k + 2], 0xEE);
      a[k + 2] = _mm512_shuffle_ps(b[k + 1], b[k + 3], 0x44);
      a[k + 3] = _mm512_shuffle_ps(b[k + 1], b[k + 3], 0xEE);
    }
    QUANTMILL_UNROLL
    for (int k = 0; k < 4; ++k) {
      out[half + k] = _mm512_shuffle_f32x4(a[k], a[k + 4], 0x88);
      out[half + k + 4] = _mm512_shuffle_f32x4(a[k], a[k + 4], 0xDD);
    }
  }
}

QUANTMILL_INLINE void stream(float* to, F value) { _mm512_stream_ps(to, value); }
QUANTMILL_INLINE void stream_fence() { _mm_sfence(); }

}  // namespace quantmill::QUANTMILL_TARGET
