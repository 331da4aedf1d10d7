// Where things lie in a block. One description serves the decoder and the encoder.
#pragma once

#include "simd/pieces.h"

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

/// The values that a vector of bytes stands for: 16 from value `i` of `block` on and, in a vector
/// of 32, another 16 from value `far_i` on, in the block that is `far_bytes` further.
struct Pieces {
  const Byte* block;
  int i;
  int far_bytes;
  int far_i;

  QUANTMILL_INLINE static Pieces in_order(const Byte* block, int i) {
    return {block, i, 0, kPieces == 2 ? i + 16 : i};
  }

  /// The value in byte k.
  constexpr int value(int k) const { return (k < 16 ? i : far_i) + k % 16; }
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

  /// `Count` fields from i on in the low bits of as many lanes, with anything above them. Fields
  /// in runs of under 8 are read four bytes at a time, which must lie in the block.
  template <int Count = kLanes>
  QUANTMILL_INLINE static I load_unmasked(const Byte* block, int i) {
    const Byte* from = block + byte(i);
    if constexpr (Run >= Count || Width == 8) {
      return (Count == kLanes ? load_u8(from) : widen_i8(read<std::uint64_t>(from), 0)) >> shift(i);
    } else if constexpr (Run == 8) {
      static_assert(Width == 4);
      return widen_i8(read<std::uint64_t>(from), read<std::uint64_t>(from) >> 4);
    } else {
      static_assert(Width * Count <= 32 && Run <= 4);
      return shift_right_each(
          splat(read<std::int32_t>(block + chunk<4>(i))),
          vector_of<I, std::int32_t>([&](int k) { return bit<4>(i + k % Count); }));
    }
  }

  template <int Count = kLanes>
  QUANTMILL_INLINE static I load(const Byte* block, int i) {
    const I fields = load_unmasked<Count>(block, i);
    const bool clean = Run >= kLanes && Count == kLanes && shift(i) + Width == 8;
    return clean ? fields : fields & splat(kMask);
  }

  /// These fields, one to a byte, moved up by `Up` bits.
  template <int Up = 0>
  QUANTMILL_INLINE static B load_bytes(Pieces at) {
    constexpr Byte kKept = kMask << Up;
    if constexpr (Run >= 16 || Width == 8) {
      auto words = as<ByteWords>(load_pieces(at.block, byte(at.i), at.far_bytes + byte(at.far_i)));
      // The pieces are first brought level, which many fields of the same bytes can share.
      const int low = shift(at.i);
      if (shift(at.far_i) != low) {
        words >>= vector_of<ByteWords, std::uint32_t>(
            [&](int k) { return shift(at.value(4 * k)) - low; });
      }
      return as<B>(low > Up ? words >> (low - Up) : words << (Up - low)) & kKept;
    } else if constexpr (Run == 8) {
      static_assert(Width == 4 && Up == 0);
      const B bytes = load_pieces(at.block, chunk<16>(at.i), at.far_bytes + chunk<16>(at.far_i));
      const auto counts = vector_of<ByteWords, std::uint32_t>([&](int k) { return shift(4 * k); });
      return as<B>(as<ByteWords>(pick(bytes, bytes_in_chunks<16>(at))) >> counts) & kKept;
    } else {
      static_assert(Width <= 2 && Run == 1);
      const B bytes = repeat_words(at.block, chunk<4>(at.i), at.far_bytes + chunk<4>(at.far_i));
      if constexpr (Width == 1) {
        return where_own_bit(pick(bytes, bytes_in_chunks<4>(at)), kKept);
      } else {
        // Word n gets the n-th field of each of the four bytes, so the result is transposed.
        const auto counts = vector_of<ByteWords, std::uint32_t>([](int k) { return shift(k); });
        const B fields = as<B>(as<ByteWords>(bytes) >> counts << Up) & kKept;
        return pick(fields, vector_of<B, Byte>([](int k) { return k % 4 * 4 + k % 16 / 4; }));
      }
    }
  }

  /// Puts the low bits of `value` into field i.
  QUANTMILL_INLINE static void put(const Packer& out, int i, I value) {
    out.put(8 * byte(i) + shift(i), Width, value & splat(kMask));
  }

  /// Puts the low bits of each byte of `bytes` into the fields from i on, a multiple of 4.
  QUANTMILL_INLINE static void put_four(const Packer& out, int i, I bytes) {
    static_assert(Run % 4 == 0 || (Run == 1 && Width == 1));
    const I fields = bytes & splat(kMask * 0x01010101);
    if constexpr (Run == 1) {
      const I pairs = fields | fields >> 7;
      out.put(8 * byte(i) + shift(i), 4, (pairs | pairs >> 14) & splat(15));
    } else {
      out.put(8 * byte(i) + shift(i), 24 + Width, fields);
    }
  }

 private:
  /// With the array cut into chunks of `Bytes`: where field i's chunk starts, and its place in it.
  template <int Bytes>
  static constexpr int chunk(int i) {
    return byte(i) - (byte(i) - Offset) % Bytes;
  }
  template <int Bytes>
  static constexpr int bit(int i) {
    return (byte(i) - Offset) % Bytes * 8 + shift(i);
  }
  template <int Bytes>
  QUANTMILL_INLINE static B bytes_in_chunks(Pieces at) {
    return vector_of<B, Byte>([&](int k) { return bit<Bytes>(at.value(k)) / 8; });
  }
};

constexpr bool is_finite_half(std::uint16_t half) { return (half & 0x7C00) != 0x7C00; }

/// A constant table of floats, made from a function of the index.
template <int Size>
struct Table {
  alignas(Size >= 16 ? 64 : 4) float at[Size];

  template <class Entry>
  consteval explicit Table(Entry entry) : at{} {
    for (int i = 0; i < Size; ++i) at[i] = static_cast<float>(entry(i));
  }
};

inline constexpr Table<256> kSmallIntegers([](int i) { return i - 128; });

/// A number from −128 to 127 in all lanes. Loading it is cheaper than converting it.
QUANTMILL_INLINE F splat_small(int number) { return splat(kSmallIntegers.at[number + 128]); }

}  // namespace quantmill::QUANTMILL_TARGET
