// IQ4_NL and IQ4_XS: four-bit codes for 16 unevenly spaced levels. Within each 32 values, byte j
// holds codes j and j + 16.
#include "codebooks.h"
#include "kernels/fit_scale.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

struct Iq4Codes {
  static constexpr int kGroup = 1;
  static constexpr Table<16> kLevels{[](int i) { return codebooks::kIq4Nl[i]; }};
  static constexpr Table<16> kNext{[](int i) { return codebooks::kIq4Nl[i < 15 ? i + 1 : i]; }};
  static constexpr Table<16> kBorders{[](int i) { return (kLevels.at[i] + kNext.at[i]) / 2; }};

  /// The code nearest to t or the one below it, in the low bits: the levels lie close enough to a
  /// straight line for that.
  QUANTMILL_INLINE static I guess(F t) {
    const I rounded = bits(fma(t + splat(5.3F), splat(0.071F), splat(kRounder + 7)));
    return min(max(rounded, bits(splat(kRounder))), bits(splat(kRounder + 14)));
  }

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    const F t = *x * per_step;
    const I low = guess(t);
    *levels =
        select(t > look_up(kBorders.at, low), look_up(kNext.at, low), look_up(kLevels.at, low));
  }

  QUANTMILL_INLINE static I code(F level) {
    const I low = guess(level);
    return select(level > look_up(kBorders.at, low), low + splat(1), low);
  }
};

template <DType Type, int Offset>
struct Iq4 : BlockFormat<Type, 32, 0> {
  using Codes = Iq4Codes;
  using Bits = Fields<Offset, 4, 16>;
  static constexpr auto kSearch = &EffortRow::fine;
  static constexpr bool kFavoursLargeValues = true;
  static constexpr Starts kStarts = {Starts::kPeak, -100.0F, -150.0F, -0.89F};

  static F levels_at(const Byte* block, int i) {
    return look_up(Codes::kLevels.at, Bits::load_unmasked(block, i));
  }

  static void put_levels(F d, const F* levels, const Packer& out) {
    out.put_half(0, d);
    QUANTMILL_UNROLL
    for (int i = 0; i < Iq4::kValues; ++i) Bits::put(out, i, Codes::code(levels[i]));
  }
};

/// value = d × level, with d at byte 0.
struct IQ4_NL : Iq4<DType::IQ4_NL, 2> {
  static void decode(const Byte* block, float* out) {
    const F d = half_at(block);
    store_all<32>(out, [&](int i) { return d * levels_at(block, i); });
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    fit_one_scale<IQ4_NL>(in, search, out);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    put_levels(scales.d, levels, out);
  }
};

/// value = (d × scale) × level. After d come 2 + 4 bits of scale + 32 for each 32 values.
struct IQ4_XS : Iq4<DType::IQ4_XS, 8> {
  using SubScales = Uniform<-32, 31>;
  using ScaleHigh = Fields<2, 2>;
  using ScaleLow = Fields<4, 4>;
  static constexpr Starts kBlockStarts = {Starts::kPeak, -28.0F, -32.4F};

  static void decode(const Byte* block, float* out) {
    const F d = half_at(block);
    store_all<256>(out, [&](int i) {
      const int scale = ScaleLow::get(block, i / 32) + 16 * ScaleHigh::get(block, i / 32) - 32;
      return (d * splat_small(scale)) * levels_at(block, i);
    });
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    fit_sub_scales<IQ4_XS>(in, search, out);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int j = 0; j < 8; ++j) {
      ScaleLow::put(out, j, SubScales::code(scales.scale[j]));
      ScaleHigh::put(out, j, SubScales::code(scales.scale[j]) >> 4);
    }
    put_levels(scales.d, levels, out);
  }
};

}  // namespace

QUANTMILL_CODEC(IQ4_NL);
QUANTMILL_CODEC(IQ4_XS);

}  // namespace quantmill::QUANTMILL_TARGET
