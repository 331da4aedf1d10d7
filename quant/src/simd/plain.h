// The baseline target, without intrinsics. It also defines what each operation means.
#pragma once

namespace quantmill::QUANTMILL_TARGET {

inline constexpr int kLanes = 4;
using F = float __attribute__((vector_size(16)));
using I = std::int32_t __attribute__((vector_size(16)));
using M = I;
using B = Byte __attribute__((vector_size(16)));

template <class Vector, class Lane>
QUANTMILL_INLINE Vector from_lanes(const Lane& lane) {
  return Vector{lane(0), lane(1), lane(2), lane(3)};
}

QUANTMILL_INLINE F splat(float value) { return F{value, value, value, value}; }
QUANTMILL_INLINE I splat(std::int32_t value) { return I{value, value, value, value}; }
QUANTMILL_INLINE F select(M mask, F yes, F no) { return mask ? yes : no; }
QUANTMILL_INLINE I select(M mask, I yes, I no) { return mask ? yes : no; }
QUANTMILL_INLINE bool any(M mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }
QUANTMILL_INLINE F min(F a, F b) { return a < b ? a : b; }
QUANTMILL_INLINE F max(F a, F b) { return a > b ? a : b; }
QUANTMILL_INLINE I min(I a, I b) { return a < b ? a : b; }
QUANTMILL_INLINE I max(I a, I b) { return a > b ? a : b; }
QUANTMILL_INLINE F to_float(I value) { return __builtin_convertvector(value, F); }
/// For whole numbers that fit.
QUANTMILL_INLINE I to_int(F value) { return __builtin_convertvector(value, I); }

/// a·b + c, rounded once. It is a call here, so inlining would only make the code larger.
__attribute__((noinline, const)) inline F fma(F a, F b, F c) {
  return from_lanes<F>([&](int k) { return __builtin_fmaf(a[k], b[k], c[k]); });
}

/// The same where the product is exact, so that a target need not fuse.
QUANTMILL_INLINE F exact_fma(F a, F b, F c) { return a * b + c; }

/// Correctly rounded, which the operator is not on every target.
QUANTMILL_INLINE F divide(F a, F b) { return a / b; }
QUANTMILL_INLINE F square_root(F value) {
  return from_lanes<F>([&](int k) { return __builtin_sqrtf(value[k]); });
}

/// Each lane shifted by its own count, with copies of the sign coming in.
QUANTMILL_INLINE I shift_right_each(I value, I counts) { return value >> counts; }

/// kLanes bytes, one to a lane, unsigned or signed.
QUANTMILL_INLINE I load_u8(const Byte* from) { return I{from[0], from[1], from[2], from[3]}; }
QUANTMILL_INLINE I load_i8(const Byte* from) { return (load_u8(from) << 24) >> 24; }

/// The first kLanes of these 16 signed bytes.
QUANTMILL_INLINE I widen_i8(std::uint64_t low, std::uint64_t /*high*/) {
  return from_lanes<I>([&](int k) { return int{static_cast<std::int8_t>(low >> 8 * k)}; });
}

QUANTMILL_INLINE I load_u16(const Byte* from) {
  return from_lanes<I>([&](std::size_t k) { return int{read<std::uint16_t>(from + 2 * k)}; });
}

/// For lanes from 0 to 255.
QUANTMILL_INLINE void store_u8(Byte* to, I value) {
  for (int k = 0; k < kLanes; ++k) to[k] = static_cast<Byte>(value[k]);
}

/// For lanes from 0 to 65535.
QUANTMILL_INLINE void store_u16(Byte* to, I value) {
  for (std::size_t k = 0; k < kLanes; ++k) {
    const auto narrow = static_cast<std::uint16_t>(value[k]);
    std::memcpy(to + 2 * k, &narrow, 2);
  }
}

/// Widens binary16 patterns. A NaN comes out quiet.
QUANTMILL_INLINE F from_half(I half) {
  const I rest = half & 0x7FFF;
  const I small = __builtin_bit_cast(I, to_float(rest) * 0x1p-24F);
  const I special = (rest << 13) | 0x7F800000 | ((rest > 0x7C00) & 0x400000);
  const I wide = rest < 0x400 ? small : rest < 0x7C00 ? (rest << 13) + (112 << 23) : special;
  return __builtin_bit_cast(F, wide | ((half & 0x8000) << 16));
}

/// Narrows to binary16 patterns, ties to even, for magnitudes below 65520.
QUANTMILL_INLINE I to_half(F value) {
  const I wide = __builtin_bit_cast(I, value) & 0x7FFFFFFF;
  // Floats near 0.5 are 2^-24 apart, as the subnormals are.
  const I small = __builtin_bit_cast(I, __builtin_bit_cast(F, wide) + 0.5F) - 0x3F000000;
  const I normal = (wide - (112 << 23) + 0xFFF + ((wide >> 13) & 1)) >> 13;
  return (wide < (113 << 23) ? small : normal) | ((__builtin_bit_cast(I, value) >> 16) & 0x8000);
}

/// The nearest binary16 number, for the same magnitudes.
QUANTMILL_INLINE F through_half(F value) { return from_half(to_half(value)); }
QUANTMILL_INLINE F load_halves(const Byte* from) { return from_half(load_u16(from)); }
QUANTMILL_INLINE F splat_half(std::uint16_t half) { return from_half(splat(int{half})); }

/// The entries of a table of 16 that the low four bits of `index` name.
QUANTMILL_INLINE F look_up(const float* table, I index) {
  return from_lanes<F>([&](int k) { return table[index[k] & 15]; });
}

/// The same for the low two bits, and a table that repeats its first four lanes.
QUANTMILL_INLINE F pick(F table, I index) {
  return from_lanes<F>([&](int k) { return table[index[k] & 3]; });
}

/// Four floats at each of from(0), from(1), ..., until the vector is full.
template <class From>
QUANTMILL_INLINE F load_quads(const From& from) {
  return read<F>(from(0));
}

/// These 16 bytes, again and again.
QUANTMILL_INLINE B repeat_16(const void* from) { return read<B>(from); }

/// The entries of a table from repeat_16() at indices below 16. Others give any byte.
QUANTMILL_INLINE B pick(B table, B index) {
  B picked = {};
  for (int k = 0; k < 16; ++k) picked[k] = table[index[k] & 15];
  return picked;
}

/// Reads kLanes words at each of rows[k] + `offset`; lane k of out[i] becomes word i of row k.
QUANTMILL_INLINE void load_transposed(const float* const* rows, int offset, F* out) {
  for (int i = 0; i < kLanes; ++i) {
    out[i] = from_lanes<F>([&](int k) { return read<float>(rows[k] + offset + i); });
  }
}

/// Stores to an address aligned to the vector, past the caches. Call stream_fence() after the last.
QUANTMILL_INLINE void stream(float* to, F value) { std::memcpy(to, &value, sizeof value); }
QUANTMILL_INLINE void stream_fence() {}

}  // namespace quantmill::QUANTMILL_TARGET
