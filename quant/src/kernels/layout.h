// Where things lie in a block. One description serves the decoder and the encoder.
#pragma once

#include "simd/simd.h"

namespace quantmill::QUANTMILL_TARGET {

/// kLanes blocks under construction: lane k of words[j] is the j-th 32-bit word of block k.
struct Packer {
  I* words;

  /// Puts `value`, which is below 2^`width`, at a bit position counted from the block's start.
  QUANTMILL_INLINE void put(int bit, int width, I value) const {
    const int shift = bit % 32;
    words[bit / 32] |= value << shift;
    if (shift + width > 32) {
      words[bit / 32 + 1] |= (value >> (32 - shift)) & splat((1 << (shift + width - 32)) - 1);
    }
  }

  QUANTMILL_INLINE void put_half(int byte, F value) const { put(8 * byte, 16, to_half(value)); }
};

/// An array of `Width`-bit fields from byte `Offset` on. `Run` consecutive fields lie in the lowest
/// bits of `Run` bytes, the next `Run` in the next bits of the same bytes, and so on until these
/// are full. So with Width = 4 and Run = 16, byte j holds field j and, above it, field j + 16.
template <int Offset, int Width, int Run = 1>
struct Fields {
  static constexpr int kPerByte = 8 / Width;
  static constexpr int kMask = (1 << Width) - 1;

  static constexpr int byte(int i) { return Offset + i / (Run * kPerByte) * Run + i % Run; }
  static constexpr int shift(int i) { return i / Run % kPerByte * Width; }

  QUANTMILL_INLINE static int get(const Byte* block, int i) {
    return (block[byte(i)] >> shift(i)) & kMask;
  }

  /// Fields i to i + kLanes − 1 in the low bits of the lanes, with anything above them.
  QUANTMILL_INLINE static I load_unmasked(const Byte* block, int i) {
    const Byte* from = block + byte(i);
    if constexpr (Run >= kLanes) {
      return load_u8(from) >> shift(i);
    } else if constexpr (Run == 1) {
      static_assert(Width * kLanes <= 32);
      std::int32_t word = 0;
      std::memcpy(&word, from, (Width * kLanes + 7) / 8);
      return shift_right_each(splat(word >> shift(i)), ramp(Width));
    } else {
      static_assert(Run == 8 && Width == 4);
      return widen_i8(read<std::uint64_t>(from), read<std::uint64_t>(from) >> 4);
    }
  }

  QUANTMILL_INLINE static I load(const Byte* block, int i) {
    return load_unmasked(block, i) & splat(kMask);
  }

  /// The same fields, moved up by `up` bits.
  QUANTMILL_INLINE static I load_raised(const Byte* block, int i, int up) {
    static_assert(Run >= kLanes);
    const I bytes = load_u8(block + byte(i));
    return (shift(i) > up ? bytes >> (shift(i) - up) : bytes << (up - shift(i))) &
           splat(kMask << up);
  }

  /// For consecutive single bits: whether each is set.
  QUANTMILL_INLINE static M load_flags(const Byte* block, int i) {
    static_assert(Width == 1 && Run == 1);
    std::uint16_t flags = 0;
    std::memcpy(&flags, block + byte(i), (kLanes + 7) / 8);
    return mask_from_bits(flags >> shift(i));
  }

  /// Puts the low bits of `value` into field i.
  QUANTMILL_INLINE static void put(const Packer& out, int i, I value) {
    out.put(8 * byte(i) + shift(i), Width, value & splat(kMask));
  }
};

/// The binary16 number at `from`, in all lanes.
QUANTMILL_INLINE F half_at(const Byte* from) { return splat_half(read<std::uint16_t>(from)); }

constexpr bool is_finite_half(std::uint16_t half) { return (half & 0x7C00) != 0x7C00; }

/// A constant table of floats, made from a function of the index.
template <int Size>
struct Table {
  float at[Size];

  template <class Entry>
  consteval explicit Table(Entry entry) : at{} {
    for (int i = 0; i < Size; ++i) at[i] = static_cast<float>(entry(i));
  }
};

inline constexpr Table<256> kSmallIntegers([](int i) { return i - 128; });

/// A number from −128 to 127 in all lanes. Loading it is cheaper than converting it.
QUANTMILL_INLINE F splat_small(int number) { return splat(kSmallIntegers.at[number + 128]); }

/// Stores values(i) for each vector of a block of `Count` values.
template <int Count, class Values>
QUANTMILL_INLINE void store_all(float* out, const Values& values) {
  QUANTMILL_UNROLL
  for (int i = 0; i < Count; i += kLanes) write(out + i, values(i));
}

}  // namespace quantmill::QUANTMILL_TARGET
