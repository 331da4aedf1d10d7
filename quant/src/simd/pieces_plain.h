// Vectors of one piece: in plain C++, which defines each operation, and on NEON.
#pragma once

namespace quantmill::QUANTMILL_TARGET {

/// The 16 bytes at from + `near` and, as the second piece, those at from + `far`.
QUANTMILL_INLINE B load_pieces(const Byte* from, int near, int /*far*/) {
  return read<B>(from + near);
}

/// The same for four bytes each, repeated through the piece.
QUANTMILL_INLINE B repeat_words(const Byte* from, int near, int /*far*/) {
  return as<B>(ByteWords{} + read<std::uint32_t>(from + near));
}

/// `Width` bytes at each of from(0), from(1), ..., until the vector is full.
template <int Width, class From>
QUANTMILL_INLINE B gather_entries(const From& from) {
  if constexpr (Width == 4) {
    return vector_of<B, std::uint32_t>([&](int k) { return read<std::uint32_t>(from(k)); });
  } else {
    return vector_of<B, std::uint64_t>([&](int k) { return read<std::uint64_t>(from(k)); });
  }
}

/// The binary16 numbers at from(0) to from(kFew − 1), in the first lanes.
template <class From>
QUANTMILL_INLINE F gather_halves(const From& from) {
  return from_half(vector_of<I, std::int32_t>([&](int k) { return read<std::uint16_t>(from(k)); }));
}

/// The same where they are `Stride` bytes apart. All of kFew × `Stride` bytes may be read.
template <int Stride>
QUANTMILL_INLINE F strided_halves(const Byte* from) {
  return gather_halves([&](std::size_t k) { return from + k * Stride; });
}

/// The same for the first or the second number of pairs, where both are needed.
template <int Stride, int Which>
QUANTMILL_INLINE F strided_half_pairs(const Byte* from) {
  return strided_halves<Stride>(Which == 0 ? from : from + 2);
}

/// The floats at from(0) to from(kFew − 1).
template <class From>
QUANTMILL_INLINE F few_floats(const From& from) {
  return as<F>(gather_entries<4>(from));
}

QUANTMILL_INLINE FewFloats first_few(F value) { return as<FewFloats>(value); }

QUANTMILL_INLINE B has_own_bit(B bytes) { return as<B>((bytes & own_bits()) != 0); }

/// `value`, below 128, in the bytes that have their own bit set, and zero in the others.
QUANTMILL_INLINE B where_own_bit(B bytes, Byte value) { return has_own_bit(bytes) & value; }

/// What makes with_signs() negate the bytes whose own bit is set here.
QUANTMILL_INLINE B signs_of_own_bits(B bytes) { return has_own_bit(bytes); }
QUANTMILL_INLINE B with_signs(B bytes, B signs) { return (bytes ^ signs) - signs; }

/// Half a vector of unsigned bytes, one to a lane.
QUANTMILL_INLINE Shorts widen_bytes(const Byte* from) {
  using Eight = Byte __attribute__((vector_size(8)));
  return __builtin_convertvector(read<Eight>(from), Shorts);
}

/// The first ternary digit of each binary fraction, once byte k is multiplied by factor(k).
template <class Factor>
QUANTMILL_INLINE B leading_trits(B fractions, const Factor& factor) {
  const B moved = fractions * vector_of<B, Byte>(factor);
  return as<B>(-((moved > 85) + (moved > 170)));
}

/// With the pieces of a and then b in a row: pieces `Which` and, as the second, `Which` + 2.
template <int Which>
QUANTMILL_INLINE FewFloats alternate_pieces(FewFloats a, FewFloats b) {
  return Which == 0 ? a : b;
}

/// In each piece, its first or last two lanes, each twice.
template <int Which>
QUANTMILL_INLINE FewFloats doubled_lanes(FewFloats a) {
  return FewFloats{a[2 * Which], a[2 * Which], a[2 * Which + 1], a[2 * Which + 1]};
}

/// a·b + c, fused where that is faster.
template <class Vector>
QUANTMILL_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
  return as<Vector>(exact_fma(as<F>(a), as<F>(b), as<F>(c)));
}

/// Whether the first factor of a product of bytes is unsigned. The second is always signed.
inline constexpr bool kUnsignedFirst = false;

#if defined(QUANTMILL_TARGET_NEON) || defined(QUANTMILL_TARGET_NEON_DOT)

QUANTMILL_INLINE Shorts pair_products(B a, B b) {
  const auto x = as<int8x16_t>(a);
  const auto y = as<int8x16_t>(b);
  return as<Shorts>(vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
}
QUANTMILL_INLINE FewInts widen_pairs(Shorts sums) {
  return as<FewInts>(vpaddlq_s16(as<int16x8_t>(sums)));
}
template <int Most>
QUANTMILL_INLINE FewInts add_neighbours(FewInts a, FewInts b) {
  return as<FewInts>(vpaddq_s32(as<int32x4_t>(a), as<int32x4_t>(b)));
}
QUANTMILL_INLINE FewInts max_neighbours(FewInts a, FewInts b) {
  return as<FewInts>(vpmaxq_s32(as<int32x4_t>(a), as<int32x4_t>(b)));
}
QUANTMILL_INLINE B narrow_to_bytes(const FewInts* four) {
  const auto two = [&](int k) {
    return as<int8x16_t>(vuzp1q_s16(as<int16x8_t>(four[k]), as<int16x8_t>(four[k + 1])));
  };
  return as<B>(vuzp1q_s8(two(0), two(2)));
}

#else

/// The products of the bytes, summed in pairs. Each sum must fit 16 signed bits.
QUANTMILL_INLINE Shorts pair_products(B a, B b) {
  using Signed = std::int16_t __attribute__((vector_size(16)));
  const auto even = [](B bytes) { return as<Shorts>(as<Signed>(as<Shorts>(bytes) << 8) >> 8); };
  const auto odd = [](B bytes) { return as<Shorts>(as<Signed>(bytes) >> 8); };
  return even(a) * even(b) + odd(a) * odd(b);
}

/// The sums of pairs of signed 16-bit numbers.
QUANTMILL_INLINE FewInts widen_pairs(Shorts sums) {
  return (as<FewInts>(as<ByteWords>(sums) << 16) >> 16) + (as<FewInts>(sums) >> 16);
}

/// In each piece: a0 + a1, a2 + a3, b0 + b1, b2 + b3. No lane's magnitude is above `Most`.
template <int Most>
QUANTMILL_INLINE FewInts add_neighbours(FewInts a, FewInts b) {
  return FewInts{a[0], a[2], b[0], b[2]} + FewInts{a[1], a[3], b[1], b[3]};
}

/// The same with the larger of the two.
QUANTMILL_INLINE FewInts max_neighbours(FewInts a, FewInts b) {
  return max(FewInts{a[0], a[2], b[0], b[2]}, FewInts{a[1], a[3], b[1], b[3]});
}

/// In each piece, the lanes of that piece of four vectors, which are from −128 to 127.
QUANTMILL_INLINE B narrow_to_bytes(const FewInts* four) {
  return vector_of<B, Byte>([&](int k) { return four[k / 4][k % 4]; });
}

#endif

/// Whether the target has add_quad_products(): `sums` plus the products of each lane's four bytes.
#if defined(QUANTMILL_TARGET_NEON_DOT)
inline constexpr bool kHasQuadProducts = true;
QUANTMILL_INLINE FewInts add_quad_products(FewInts sums, FewInts a, FewInts b) {
  return as<FewInts>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(a), as<int8x16_t>(b)));
}
#else
inline constexpr bool kHasQuadProducts = false;
#endif

/// Rewrites signed `codes`, none below `Least`, and `inputs` as a first and a second factor.
template <int Least>
QUANTMILL_INLINE void make_factors(B& /*codes*/, B& /*inputs*/) {}

/// `value`, which the compiler must finish computing here. It would otherwise undo the order of a
/// pipeline, or regroup a chain of sums and run out of registers.
template <class Vector>
QUANTMILL_INLINE Vector settled(Vector value) {
#if defined(__aarch64__)
  asm("" : "+w"(value));
#endif
  return value;
}

}  // namespace quantmill::QUANTMILL_TARGET
