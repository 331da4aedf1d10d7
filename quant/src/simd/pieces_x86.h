// Vectors of two pieces, for AVX2 and AVX-512. pieces_plain.h says what each operation means.
#pragma once

#include <utility>

namespace quantmill::QUANTMILL_TARGET {

QUANTMILL_INLINE B load_pieces(const Byte* from, int near, int far) {
  if (far == near + 16) return read<B>(from + near);
  if (far == near) return repeat_16(from + near);
  return as<B>(_mm256_set_m128i(read<__m128i>(from + far), read<__m128i>(from + near)));
}

QUANTMILL_INLINE B repeat_words(const Byte* from, int near, int far) {
  const auto word = [&](int at) { return _mm256_set1_epi32(read<std::int32_t>(from + at)); };
  return as<B>(far == near ? word(near) : _mm256_blend_epi32(word(near), word(far), 0xF0));
}

template <int Width, class From>
QUANTMILL_INLINE B gather_entries(const From& from) {
  // A broadcast is only a load, and any port can blend. Gather instructions are slower.
  const auto eight = [&](int k) {
    if constexpr (Width == 8) {
      return _mm256_set1_epi64x(read<std::int64_t>(from(k)));
    } else {
      return _mm256_blend_epi32(_mm256_set1_epi32(read<std::int32_t>(from(2 * k))),
                                _mm256_set1_epi32(read<std::int32_t>(from(2 * k + 1))), 0xAA);
    }
  };
  return as<B>(_mm256_blend_epi32(_mm256_blend_epi32(eight(0), eight(1), 0x0C),
                                  _mm256_blend_epi32(eight(2), eight(3), 0xC0), 0xF0));
}

#if defined(QUANTMILL_TARGET_AVX512)
QUANTMILL_INLINE F from_few(__m256 few) { return _mm512_zextps256_ps512(few); }
QUANTMILL_INLINE FewFloats first_few(F value) { return _mm512_castps512_ps256(value); }
QUANTMILL_INLINE F multiply_add(F a, F b, F c) { return fma(a, b, c); }
#else
QUANTMILL_INLINE F from_few(__m256 few) { return few; }
QUANTMILL_INLINE FewFloats first_few(F value) { return as<FewFloats>(value); }
QUANTMILL_INLINE F multiply_add(F a, F b, F c) { return fma(a, b, c); }
#endif
QUANTMILL_INLINE FewFloats multiply_add(FewFloats a, FewFloats b, FewFloats c) {
  return _mm256_fmadd_ps(a, b, c);
}

template <class From>
QUANTMILL_INLINE F gather_halves(const From& from) {
  const auto half = [&](int k) { return read<std::int16_t>(from(k)); };
  __m128i halves = _mm_cvtsi32_si128(read<std::uint16_t>(from(0)));
  [&]<int... K>(std::integer_sequence<int, K...>) QUANTMILL_INLINED {
    ((halves = _mm_insert_epi16(halves, half(K), K)), ...);
  }
  (std::integer_sequence<int, 1, 2, 3, 4, 5, 6, 7>());
  return from_few(_mm256_cvtph_ps(halves));
}

template <int Stride>
QUANTMILL_INLINE F strided_halves(const Byte* from) {
  if constexpr (Stride == 18) {
    // Numbers 2k and 2k + 1 lie in those lanes of the two pieces at byte 32k.
    const auto at = [&](std::size_t k) { return read<__m256i>(from + 32 * k); };
    const __m256i both = _mm256_blend_epi32(_mm256_blend_epi32(at(0), at(1), 0x22),
                                            _mm256_blend_epi32(at(2), at(3), 0x88), 0xCC);
    return from_few(_mm256_cvtph_ps(
        _mm_blend_epi16(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1), 0xAA)));
  } else {
    return gather_halves([&](std::size_t k) { return from + k * Stride; });
  }
}

template <int Stride, int Which>
QUANTMILL_INLINE F strided_half_pairs(const Byte* from) {
  const B pairs = gather_entries<4>([&](std::size_t k) { return from + k * Stride; });
  const B sorted =
      pick(pairs, vector_of<B, Byte>([](int k) { return k % 8 / 2 * 4 + k % 16 / 8 * 2 + k % 2; }));
  const __m256i halves = _mm256_permute4x64_epi64(as<__m256i>(sorted), 0xD8);
  return from_few(_mm256_cvtph_ps(Which == 0 ? _mm256_castsi256_si128(halves)
                                             : _mm256_extracti128_si256(halves, 1)));
}

template <class From>
QUANTMILL_INLINE F few_floats(const From& from) {
  return from_few(as<__m256>(gather_entries<4>(from)));
}

QUANTMILL_INLINE B where_own_bit(B bytes, Byte value) {
  // The top bit counts as a minus sign.
  const B values = vector_of<B, Byte>([&](int k) { return k % 8 == 7 ? -value : value; });
  return as<B>(_mm256_sign_epi8(as<__m256i>(values), as<__m256i>(bytes & own_bits())));
}

QUANTMILL_INLINE B signs_of_own_bits(B bytes) {
  // A set bit carries into the sign, and no byte may come out as zero.
  return (bytes & own_bits()) +
         vector_of<B, Byte>([](int k) { return k % 8 == 7 ? 1 : 128 - (1 << k % 8); });
}

QUANTMILL_INLINE B with_signs(B bytes, B signs) {
  return as<B>(_mm256_sign_epi8(as<__m256i>(bytes), as<__m256i>(signs)));
}

QUANTMILL_INLINE Shorts widen_bytes(const Byte* from) {
  return as<Shorts>(_mm256_cvtepu8_epi16(read<__m128i>(from)));
}

template <class Factor>
QUANTMILL_INLINE B leading_trits(B fractions, const Factor& factor) {
  // x86 has no product of bytes, so each becomes the upper half of 16 bits.
  const auto trits = [&](__m256i wide, int first) QUANTMILL_INLINED {
    const auto factors =
        vector_of<Shorts, std::uint16_t>([&](int k) { return factor(k / 8 * 16 + first + k % 8); });
    return _mm256_mulhi_epu16(_mm256_mullo_epi16(wide, as<__m256i>(factors)), _mm256_set1_epi16(3));
  };
  return as<B>(
      _mm256_packus_epi16(trits(_mm256_unpacklo_epi8(__m256i{}, as<__m256i>(fractions)), 0),
                          trits(_mm256_unpackhi_epi8(__m256i{}, as<__m256i>(fractions)), 8)));
}

template <int Which>
QUANTMILL_INLINE FewFloats alternate_pieces(FewFloats a, FewFloats b) {
  return _mm256_permute2f128_ps(a, b, Which == 0 ? 0x20 : 0x31);
}

template <int Which>
QUANTMILL_INLINE FewFloats doubled_lanes(FewFloats a) {
  return Which == 0 ? _mm256_unpacklo_ps(a, a) : _mm256_unpackhi_ps(a, a);
}

inline constexpr bool kUnsignedFirst = true;

QUANTMILL_INLINE Shorts pair_products(B a, B b) {
  return as<Shorts>(_mm256_maddubs_epi16(as<__m256i>(a), as<__m256i>(b)));
}

QUANTMILL_INLINE FewInts widen_pairs(Shorts sums) {
  return as<FewInts>(_mm256_madd_epi16(as<__m256i>(sums), _mm256_set1_epi16(1)));
}

template <int Which>
QUANTMILL_INLINE FewInts alternate_lanes(FewInts a, FewInts b) {
  return as<FewInts>(_mm256_shuffle_ps(as<__m256>(a), as<__m256>(b), Which == 0 ? 0x88 : 0xDD));
}

template <int Most>
QUANTMILL_INLINE FewInts add_neighbours(FewInts a, FewInts b) {
  if constexpr (Most <= INT16_MAX) {
    return widen_pairs(as<Shorts>(_mm256_packs_epi32(as<__m256i>(a), as<__m256i>(b))));
  } else {
    return alternate_lanes<0>(a, b) + alternate_lanes<1>(a, b);
  }
}

QUANTMILL_INLINE FewInts max_neighbours(FewInts a, FewInts b) {
  return as<FewInts>(_mm256_max_epi32(as<__m256i>(alternate_lanes<0>(a, b)),
                                      as<__m256i>(alternate_lanes<1>(a, b))));
}

QUANTMILL_INLINE B narrow_to_bytes(const FewInts* four) {
  const auto two = [&](int k) {
    return _mm256_packs_epi32(as<__m256i>(four[k]), as<__m256i>(four[k + 1]));
  };
  return as<B>(_mm256_packs_epi16(two(0), two(2)));
}

#if defined(QUANTMILL_TARGET_AVX512)
inline constexpr bool kHasQuadProducts = true;
/// The only use of VNNI. The compiler is not told of it, so all else runs on a CPU that lacks it.
template <class Vector>
QUANTMILL_INLINE Vector add_quad_products(Vector sums, Vector a, Vector b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}
#else
inline constexpr bool kHasQuadProducts = false;
#endif

template <int Least>
QUANTMILL_INLINE void make_factors(B& codes, B& inputs) {
  // One factor hands its sign to the other. Several rows share the inputs' magnitudes, but a code
  // of −128 cannot be negated.
  const auto giver = as<__m256i>(Least == -128 ? codes : inputs);
  const auto taker = as<__m256i>(Least == -128 ? inputs : codes);
  codes = as<B>(_mm256_abs_epi8(giver));
  inputs = as<B>(_mm256_sign_epi8(taker, giver));
}

template <class Vector>
QUANTMILL_INLINE Vector settled(Vector value) {
  asm("" : "+v"(value));
  return value;
}

}  // namespace quantmill::QUANTMILL_TARGET
