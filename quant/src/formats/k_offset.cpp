// Q2_K, Q4_K and Q5_K: value = (d × scale) × code − dmin × offset, with a small integer scale and
// offset for each sub-block. dmin follows d, and is the encoder's −m.
#include "kernels/fits/offset.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

/// Bytes 0-15: a scale in the low nibble and an offset in the high one, for each 16 values.
/// Bytes 16-79: two-bit codes. d is at byte 80.
struct Q2_K : BlockFormat<DType::Q2_K, 16, 80, 82> {
  using Codes = Uniform<0, 3>;
  using SubScales = Uniform<0, 15>;
  using Nibbles = Fields<0, 4, 16>;
  using Bits = Fields<16, 2, 32>;
  static constexpr auto kSearch = &EffortRow::lines;
  static constexpr auto kFeedbackSearch = &EffortRow::twice;
  static constexpr bool kHasBase = true;
  static constexpr bool kHoldsLattices = true;
  static constexpr Insets kInsets = {-0.16F, 0.9F};
  static constexpr auto kPicked =
      PickedStarts{5, {0.35F, 0.15F, -0.02F, 0.18F, 0.0F, 0.7F, 0.64F, 0.03F, 0.27F, 0.46F}};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 12.5F, 16.5F};
  static constexpr CodeRange kRange = {0, 3};

  QUANTMILL_INLINE static B codes(Pieces at) { return Bits::load_bytes(at); }
  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    return half_at(block + 80) * to_float(Nibbles::load<kFew>(block, j));
  }
  QUANTMILL_INLINE static F bases(const Byte* block, int j) {
    return negated(half_at(block + 82)) * to_float(Nibbles::load<kFew>(block, 16 + j));
  }

  static Lines<Q2_K> unpack(const Byte* block) { return Lines<Q2_K>(block); }

  static void decode(const Byte* block, const Lines<Q2_K>& lines, float* out) {
    store_sub_blocks<256, 16>(out, [&](int j) {
      const F values = exact_fma(lines.step(block, j), four_from(0), lines.base(block, j));
      return [=](int i) { return pick(values, Bits::load_unmasked(block, i)); };
    });
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    fit_sub_lines<Q2_K>(in, search, out);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int j = 0; j < 16; ++j) {
      Nibbles::put(out, j, to_int(scales.scale[j]));
      Nibbles::put(out, 16 + j, to_int(scales.offset[j]));
    }
    QUANTMILL_UNROLL
    for (int i = 0; i < 256; i += 4) Bits::put_four(out, i, Codes::four_codes(levels + i));
    out.put_half(80, scales.d);
    out.put_half(82, zero() - scales.m);
  }
};

/// d at byte 0. Bytes 4-15 hold a six-bit scale and offset for each 32 values:
///   bytes 4-7    scales 0-3, under the top two bits of scales 4-7
///   bytes 8-11   offsets 0-3, under the top two bits of offsets 4-7
///   bytes 12-15  the low nibbles of scales 4-7, under those of offsets 4-7
/// Then come the fifth bits of the codes, if there are any, and their nibbles.
template <DType Type, int Width>
struct SixBitScales : BlockFormat<Type, 32, 0, 2> {
  using Codes = Uniform<0, (1 << Width) - 1>;
  using SubScales = Uniform<0, 63>;
  using High = Fields<16, 1, 32>;
  using Low = Fields<Width == 5 ? 48 : 16, 4, 32>;
  static constexpr auto kSearch = &EffortRow::lines;
  static constexpr bool kHasBase = true;
  static constexpr bool kHoldsLattices = true;
  static constexpr Insets kInsets = {Width == 4 ? -0.55F : -0.7F, 0.8F};
  static constexpr auto kPicked =
      Width == 4
          ? PickedStarts{5,
                         {0.32F, 0.12F, -0.13F, 0.1F, -0.99F, 0.03F, 0.61F, -0.1F, -0.15F, 0.53F}}
          : PickedStarts{
                5, {0.12F, 0.02F, -0.98F, -1.08F, -0.98F, -0.04F, 0.46F, -0.15F, -0.14F, 0.39F}};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 57.0F, 64.0F};
  static constexpr CodeRange kRange = {0, (1 << Width) - 1};

  QUANTMILL_INLINE static B codes(Pieces at) {
    if constexpr (Width == 4) return Low::load_bytes(at);
    return Low::load_bytes(at) | High::load_bytes<4>(at);
  }
  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    return half_at(block) * six_bits(block, 4, 0, j);
  }
  QUANTMILL_INLINE static F bases(const Byte* block, int j) {
    return negated(half_at(block + 2)) * six_bits(block, 8, 4, j);
  }

  QUANTMILL_INLINE static F six_bits(const Byte* block, int byte, int nibble, int j) {
    const auto first = read<std::uint32_t>(block + byte);
    const std::uint32_t rest =
        ((read<std::uint32_t>(block + 12) >> nibble) & 0x0F0F0F0F) | ((first >> 2) & 0x30303030);
    return to_float(few_of((first & 0x3F3F3F3F) | std::uint64_t{rest} << 32, j));
  }

  static void fit(Values in, const Search& search, Scales<8>& out) {
    fit_sub_lines<SixBitScales>(in, search, out);
  }

  static void pack(const Scales<8>& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    out.put_half(2, zero() - scales.m);
    const auto put_eight = [&](const F* numbers, int byte, int nibble) {
      QUANTMILL_UNROLL
      for (int j = 0; j < 4; ++j) {
        const I later = to_int(numbers[j + 4]);
        out.put(8 * (byte + j), 8, to_int(numbers[j]) | ((later >> 4) << 6));
        out.put(8 * (12 + j) + nibble, 4, later & splat(15));
      }
    };
    put_eight(scales.scale, 4, 0);
    put_eight(scales.offset, 8, 4);
    QUANTMILL_UNROLL
    for (int i = 0; i < 256; i += 4) {
      const I codes = Codes::four_codes(levels + i);
      Low::put_four(out, i, codes);
      if constexpr (Width == 5) High::put_four(out, i, codes >> 4);
    }
  }
};

/// Plain nibbles are decoded faster in place than through bytes.
struct Q4_K : SixBitScales<DType::Q4_K, 4> {
  static constexpr auto kFeedbackSearch = &EffortRow::twice;

  static Lines<Q4_K> unpack(const Byte* block) { return Lines<Q4_K>(block); }

  static void decode(const Byte* block, const Lines<Q4_K>& lines, float* out) {
    store_sub_blocks<256, 32>(out, [&](int j) {
      return [&, step = lines.step(block, j), base = lines.base(block, j)](int i) {
        return exact_fma(step, to_float(Low::load(block, i)), base);
      };
    });
  }
};

using Q5_K = SixBitScales<DType::Q5_K, 5>;

}  // namespace

QUANTMILL_CODEC(Q2_K);
QUANTMILL_CODEC(Q4_K);
QUANTMILL_CODEC(Q5_K);

}  // namespace quantmill::QUANTMILL_TARGET
