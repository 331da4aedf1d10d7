// What decoders are made of. Most first unpack a block's scales and levels, many at a time, into
// arrays. Each vector of the result is then a widening load, a conversion and a product.
#pragma once

#include "kernels/layout.h"

namespace quantmill::QUANTMILL_TARGET {

/// The binary16 number at `from`, in all lanes.
QUANTMILL_INLINE F half_at(const Byte* from) { return splat_half(read<std::uint16_t>(from)); }

/// Stores values(i) for each vector of a block of `Count` values.
template <int Count, class Values>
QUANTMILL_INLINE void store_all(float* out, const Values& values) {
  QUANTMILL_UNROLL
  for (int i = 0; i < Count; i += kLanes) write(out + i, values(i));
}

/// The same, where sub_block(j) gives the function for the j-th `Sub` values.
template <int Count, int Sub, class SubBlock>
QUANTMILL_INLINE void store_sub_blocks(float* out, const SubBlock& sub_block) {
  QUANTMILL_UNROLL
  for (int first = 0; first < Count; first += Sub) {
    const auto values = sub_block(first / Sub);
    store_all<Sub>(out + first, [&](int i) { return values(first + i); });
  }
}

/// `Count` numbers, of which few(j) gives those from j on: kFew of 32 bits, or twice as many of 16.
template <class T, int Count>
class Unpacked {
 public:
  Unpacked() = default;

  template <class Few>
  QUANTMILL_INLINE Unpacked(const Few& few) {
    QUANTMILL_UNROLL
    for (int j = 0; j < Count; j += kAtOnce) {
      // A whole vector could straddle two cache lines, and the loads would then wait for it.
      auto some = few(j);
      std::memcpy(at_ + j, &some, sizeof(B));
    }
  }

  QUANTMILL_INLINE T operator()(int j) const { return at_[j]; }

  /// Where each number serves `Per` values: for the k-th of those, byte(k) of that number.
  template <int Per, class Which>
  QUANTMILL_INLINE B spread(Pieces at, const Which& byte) const {
    constexpr int kSize = sizeof(T);
    const auto place = [](int value) { return value / Per * kSize; };
    const B near = load_pieces(reinterpret_cast<const Byte*>(at_), place(at.i) / 16 * 16,
                               place(at.far_i) / 16 * 16);
    return pick(near, vector_of<B, Byte>([&](int k) {
                  return place(at.value(k)) % 16 + byte(at.value(k) % Per);
                }));
  }

 private:
  static constexpr int kAtOnce = sizeof(B) / sizeof(T);
  alignas(sizeof(B)) T at_[Count < kAtOnce ? kAtOnce : Count];
};

/// A vector of fields of up to eight bits, moved up by eight. Field k starts at bit(k) of these 16
/// bytes.
template <int Width, class Bit>
QUANTMILL_INLINE Shorts upper_fields(const Byte* from, const Bit& bit) {
  const B pairs = pick(repeat_16(from),
                       vector_of<B, Byte>([&](int k) { return (bit(k / 2) / 8 + k % 2) % 16; }));
  const auto moves = vector_of<Shorts, std::uint16_t>([&](int k) { return 256 >> bit(k) % 8; });
  return (as<Shorts>(pairs) * moves) & (((1 << Width) - 1) << 8);
}

/// kFew 32-bit words that are `stride` bytes apart.
QUANTMILL_INLINE I few_words(const Byte* from, std::size_t stride = 4) {
  if (stride == 4 && kLanes == kFew) return read<I>(from);
  return vector_of<I, std::int32_t>(
      [&](int k) { return read<std::int32_t>(from + k % kFew * stride); });
}

/// kFew unsigned 16-bit numbers.
QUANTMILL_INLINE I few_u16(const Byte* from) {
  if (kLanes == kFew) return load_u16(from);
  const B twice = repeat_16(from);
  return load_u16(reinterpret_cast<const Byte*>(&twice));
}

/// kFew bytes from j on of the eight in `bytes`, signed.
QUANTMILL_INLINE I few_of(std::uint64_t bytes, int j) { return widen_i8(bytes >> j % 8 * 8, 0); }

/// `Count` levels from −128 to 127, of which bytes(i) gives the kByteLanes from i on.
template <int Count>
class ByteLevels {
 public:
  ByteLevels() = default;

  template <class Bytes>
  QUANTMILL_INLINE ByteLevels(const Bytes& bytes) {
    QUANTMILL_UNROLL
    for (int i = 0; i < Count; i += kByteLanes) {
      const B some = bytes(i);
      std::memcpy(at_ + i, &some, sizeof some);
    }
  }

  QUANTMILL_INLINE F operator()(int i) const { return to_float(load_i8(at_ + i)); }

 private:
  alignas(sizeof(B)) Byte at_[Count > 0 ? Count : 1];
};

/// The levels of `Count` four-bit codes that index `Levels`.
template <const auto& Levels, class Bits, int Count, bool FitsVector = kLanes == 16>
struct TableLevels {
  ByteLevels<Count> bytes;

  QUANTMILL_INLINE static TableLevels of(const Byte* block) {
    return {[&](int i) {
      return pick(repeat_16(Levels), Bits::load_bytes(Pieces::in_order(block, i)));
    }};
  }
  QUANTMILL_INLINE F operator()(const Byte* /*block*/, int i) const { return bytes(i); }
};

template <const auto& Levels, class Bits, int Count>
struct TableLevels<Levels, Bits, Count, true> {
  static constexpr Table<16> kLevels{[](int code) { return Levels[code]; }};

  QUANTMILL_INLINE static TableLevels of(const Byte* /*block*/) { return {}; }
  QUANTMILL_INLINE F operator()(const Byte* block, int i) const {
    return look_up(kLevels.at, Bits::load_unmasked(block, i));
  }
};

/// Stores the 256 values of a super-block: each sub-block's step times levels(i).
template <int Subs, class Levels>
QUANTMILL_INLINE void store_scaled(float* out, const Unpacked<float, Subs>& steps,
                                   const Levels& levels) {
  store_sub_blocks<256, 256 / Subs>(
      out, [&](int j) { return [&, step = splat(steps(j))](int i) { return step * levels(i); }; });
}

/// A table for pick() that gives `value` for a lowest bit of 0, and its negative for 1.
QUANTMILL_INLINE F plus_and_minus(F value) {
  return times_sign(value, vector_of<F, float>([](int k) { return -(k % 2); }));
}

/// The four floats from `first` on, again and again: a table for pick().
QUANTMILL_INLINE F four_from(int first) {
  return vector_of<F, float>([&](int k) { return first + k % 4; });
}

}  // namespace quantmill::QUANTMILL_TARGET
