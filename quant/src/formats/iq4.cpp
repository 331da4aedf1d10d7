// IQ4_NL and IQ4_XS: four-bit codes for 16 unevenly spaced levels. Within each 32 values, byte j
// holds codes j and j + 16.
#include "codebooks.h"
#include "kernels/fit_scale.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

inline constexpr Table<16> kIq4Levels{[](int i) { return codebooks::kIq4Nl[i]; }};

/// Finds levels in two thirds of the time, with two of the boundaries off by a thirtieth of a step.
struct RoughIq4Codes {
  static constexpr int kGroup = 1;
  static constexpr float kSlope = 0.0685F;

  /// The boundary between levels k and k + 1 has a place from k to k + 1, or very nearly.
  static constexpr float place_of(float level) { return kSlope * level + 7.873F; }

  /// What carries a place with eight bits of fraction into the next code from its boundary on.
  static constexpr int carry_of(int code) {
    const float boundary =
        place_of((kIq4Levels.at[code] + kIq4Levels.at[code < 15 ? code + 1 : 15]) / 2);
    const int carry = static_cast<int>(256 * (static_cast<float>(code + 1) - boundary));
    return code == 15 || carry < 0 ? 0 : carry > 255 ? 255 : carry;
  }

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    constexpr float kOrigin = kRounder / 256;
    const I place = bits(fma(*x, per_step * splat(kSlope), splat(kOrigin + place_of(0))));
    *levels = level_at(min(max(place, bits(splat(kOrigin))), bits(splat(kOrigin + 15))));
  }

  template <class Places>
  QUANTMILL_INLINE static F level_at(Places place) {
    if constexpr (sizeof place > kByteLanes) {
      static constexpr Table<16> kCarries(
          [](int code) { return kRounder + static_cast<float>(carry_of(code)); });
      return look_up(kIq4Levels.at, (place + bits(look_up(kCarries.at, place >> 8))) >> 8);
    } else {
      // Narrower vectors look up bytes faster than floats. Only byte 1 of each lane matters.
      const auto carries = vector_of<B, Byte>([](int k) { return carry_of(k % 16); });
      const Shorts code = as<Shorts>(place) + (as<Shorts>(pick(carries, as<B>(place))) >> 8);
      const auto picked = as<ByteWords>(pick(repeat_16(codebooks::kIq4Nl), as<B>(code)));
      return to_float(as<Places>(picked << 16) >> 24);
    }
  }
};

struct Iq4Codes {
  using Rough = RoughIq4Codes;
  static constexpr int kGroup = 1;
  static constexpr int kReach = 127;
  static constexpr Table<16> kNext{[](int i) { return codebooks::kIq4Nl[i < 15 ? i + 1 : i]; }};
  static constexpr Table<16> kSums{[](int i) { return kIq4Levels.at[i] + kNext.at[i]; }};

  /// The code nearest to half of `twice` or the one below it, in the low bits: the levels lie close
  /// enough to a straight line for that.
  QUANTMILL_INLINE static I guess(F twice) {
    const I rounded = bits(fma(twice + splat(10.6F), splat(0.0355F), splat(kRounder + 7)));
    return min(max(rounded, bits(splat(kRounder))), bits(splat(kRounder + 14)));
  }

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    const F twice = *x * (per_step + per_step);
    *levels = nearer(twice, guess(twice));
  }

  /// Level `code` or the next.
  template <class Codes>
  QUANTMILL_INLINE static F nearer(F twice, Codes code) {
    if constexpr (sizeof code > kByteLanes) {
      return select(twice > look_up(kSums.at, code), look_up(kNext.at, code),
                    look_up(kIq4Levels.at, code));
    } else {
      // Narrower vectors look up bytes faster than floats.
      const auto level = [&](int above) {
        const B table =
            vector_of<B, Byte>([&](int k) { return codebooks::kIq4Nl[(k + above) % 16]; });
        return __builtin_bit_cast(Codes, pick(table, __builtin_bit_cast(B, code << 24))) >> 24;
      };
      return to_float(select(twice > to_float(level(0) + level(1)), level(1), level(0)));
    }
  }

  /// The code of a level, with anything above its low bits. A cubic passes near enough to all 16.
  QUANTMILL_INLINE static I code(F level) {
    const F slope = fma(fma(level, splat(-1.36e-06F), splat(-2.24e-05F)), level, splat(0.0812F));
    return bits(fma(slope, level, splat(kRounder + 8)));
  }
};

template <DType Type, int Offset>
struct Iq4 : BlockFormat<Type, 32, 0> {
  using Codes = Iq4Codes;
  using Bits = Fields<Offset, 4, 16>;
  using Levels = TableLevels<codebooks::kIq4Nl, Bits, block_values(Type)>;
  static constexpr auto kSearch = &EffortRow::fine;
  static constexpr bool kFavoursLargeValues = true;
  static constexpr bool kHoldsLattices = true;
  static constexpr Starts kStarts = {Starts::kPeak, -100.0F, -150.0F, -0.89F};
  static constexpr CodeRange kRange = {-127, 113};

  QUANTMILL_INLINE static B codes(Pieces at) {
    return pick(repeat_16(codebooks::kIq4Nl), Bits::load_bytes(at));
  }

  static void put_levels(F d, const F* levels, const Packer& out) {
    out.put_half(0, d);
    QUANTMILL_UNROLL
    for (int i = 0; i < Iq4::kValues; ++i) Bits::put(out, i, Codes::code(levels[i]));
  }
};

/// value = d × level, with d at byte 0.
struct IQ4_NL : Iq4<DType::IQ4_NL, 2> {
  static Levels unpack(const Byte* block) { return Levels::of(block); }

  static void decode(const Byte* block, const Levels& levels, float* out) {
    const F d = half_at(block);
    store_all<32>(out, [&](int i) { return d * levels(block, i); });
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

  struct Parts {
    Unpacked<float, 8> steps;
    Levels levels;
  };

  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    const I scale = ScaleLow::load<kFew>(block, j) | ScaleHigh::load<kFew>(block, j) << 4;
    return half_at(block) * to_float(scale - splat(32));
  }

  static Parts unpack(const Byte* block) {
    return {[&](int j) { return steps(block, j); }, Levels::of(block)};
  }

  static void decode(const Byte* block, const Parts& parts, float* out) {
    store_scaled(out, parts.steps, [&](int i) { return parts.levels(block, i); });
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
