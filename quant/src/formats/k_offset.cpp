// Q2_K, Q4_K and Q5_K: value = (d × scale) × code − dmin × offset, with a small integer scale and
// offset for each sub-block. dmin follows d, and is the encoder's −m.
#include "kernels/fit_offset.h"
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
  static constexpr bool kHasBase = true;
  static constexpr bool kHoldsLattices = true;
  static constexpr Insets kInsets = {-0.16F, 0.9F};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 12.5F, 16.5F};

  /// The steps, then the bases.
  static Unpacked<float, 32> unpack(const Byte* block) {
    const F d = half_at(block + 80);
    const F m = negated(half_at(block + 82));
    return [&](int j) { return (j < 16 ? d : m) * to_float(Nibbles::load<kFew>(block, j)); };
  }

  static void decode(const Byte* block, const Unpacked<float, 32>& lines, float* out) {
    store_sub_blocks<256, 16>(out, [&](int j) {
      const F values = exact_fma(splat(lines(j)), four_from(0), splat(lines(16 + j)));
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
    for (int i = 0; i < 256; ++i) Bits::put(out, i, to_int(levels[i]));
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
  static constexpr Starts kBlockStarts = {Starts::kPeak, 57.0F, 64.0F};

  struct Parts {
    Unpacked<float, 16> lines;               ///< The steps, then the bases.
    ByteLevels<Width == 5 ? 256 : 0> codes;  ///< Plain nibbles are read faster in place.
  };

  static Parts unpack(const Byte* block) {
    const auto eight = [&](int byte, int nibble) {
      const auto first = read<std::uint32_t>(block + byte);
      const std::uint32_t rest =
          ((read<std::uint32_t>(block + 12) >> nibble) & 0x0F0F0F0F) | ((first >> 2) & 0x30303030);
      return (first & 0x3F3F3F3F) | std::uint64_t{rest} << 32;
    };
    const F d = half_at(block);
    const F m = negated(half_at(block + 2));
    const auto lines = [&](int j) {
      return (j < 8 ? d : m) * to_float(few_of(j < 8 ? eight(4, 0) : eight(8, 4), j));
    };
    return {lines,
            [&](int i) { return Low::load_bytes(block, i) | High::load_bytes<4>(block, i); }};
  }

  static void decode(const Byte* block, const Parts& parts, float* out) {
    store_sub_blocks<256, 32>(out, [&](int j) {
      return [&, step = splat(parts.lines(j)), base = splat(parts.lines(8 + j))](int i) {
        return exact_fma(step, Width == 5 ? parts.codes(i) : to_float(Low::load(block, i)), base);
      };
    });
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
    for (int i = 0; i < 256; ++i) {
      const I code = to_int(levels[i]);
      Low::put(out, i, code);
      if constexpr (Width == 5) High::put(out, i, code >> 4);
    }
  }
};

using Q4_K = SixBitScales<DType::Q4_K, 4>;
using Q5_K = SixBitScales<DType::Q5_K, 5>;

}  // namespace

QUANTMILL_CODEC(Q2_K);
QUANTMILL_CODEC(Q4_K);
QUANTMILL_CODEC(Q5_K);

}  // namespace quantmill::QUANTMILL_TARGET
