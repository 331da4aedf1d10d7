// IQ4_NL and IQ4_XS: four-bit codes for 16 unevenly spaced levels. Within each 32 values, byte j
// holds codes j and j + 16.
#include "codebooks.h"
#include "kernels/fits/scale.h"
#include "kernels/make_codec.h"
#include "kernels/paired_values.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

inline constexpr Table<16> kIq4Levels{[](int i) { return codebooks::kIq4Nl[i]; }};

/// The boundary between levels k and k + 1 has a place from k to k + 1, but for two that miss by a
/// thirtieth of a step. Places have eight bits of fraction.
inline constexpr float kIq4PlaceSlope = 0.0685F * 256;
inline constexpr int kIq4PlaceOfZero = 2015;

/// What carries a place into the next code from its boundary on.
inline constexpr struct Iq4Carries {
  Byte at[16] = {};

  consteval Iq4Carries() {
    for (int code = 0; code < 15; ++code) {
      const float boundary = (kIq4Levels.at[code] + kIq4Levels.at[code + 1]) / 2;
      const int halves = static_cast<int>(2 * (kIq4PlaceSlope * boundary + kIq4PlaceOfZero));
      const int carry = 256 * (code + 1) - (halves + 1) / 2;
      at[code] = static_cast<Byte>(carry < 0 ? 0 : carry > 255 ? 255 : carry);
    }
  }
} kIq4Carries;

/// Finds the levels of two values at once, by their places.
class RoughIq4Tries {
 public:
  QUANTMILL_INLINE RoughIq4Tries(Values in, const FirstSteps<32>& first_steps)
      : in_(in),
        to_slope_(first_steps.anchor() * splat(kIq4PlaceSlope * 0x1p15F / kPeak)),
        values_([&](int i) QUANTMILL_INLINED { return in.x[i]; },
                first_steps.per_anchor() * splat(kPeak)) {}

  QUANTMILL_INLINE void run(const F* per_steps, int count, StepSums* sums) const {
    using Unsigned = std::uint16_t __attribute__((vector_size(sizeof(Pairs))));
    const Pairs last = settled(splat_pairs(15 * 256));
    Pairs slopes[kRoundsAtOnce];
    for (int k = 0; k < count; ++k) slopes[k] = doubled(per_steps[k] * to_slope_);
    for (int k = 0; k < count; ++k) {
      StepSums chains[2] = {{zero(), zero()}, {zero(), zero()}};
#pragma GCC unroll 4
      for (int i = 0; i < 32; i += 2) {
        const Pairs place = clamp_pairs(
            times_fraction(values_.at[i / 2], slopes[k]) + kIq4PlaceOfZero, Pairs{}, last);
        const auto carry = as<Pairs>(as<Unsigned>(pick_high_bytes(kIq4Carries.at, place)) >> 8);
        // Each level goes to the top byte. The first, below the second, adds at most 2^-8 to it.
        const I both = as<I>(pick_high_bytes(codebooks::kIq4Nl, place + carry) & -256);
        QUANTMILL_UNROLL
        for (int n = 0; n < 2; ++n) {
          const F level = to_float(n == 0 ? both << 16 : both);
          const F wl = in_.w[i + n] * level;
          chains[n] = {fma(wl, in_.x[i + n], chains[n].along), fma(wl, level, chains[n].stiffness)};
        }
      }
      const StepSums all = chains[0] + chains[1];
      sums[k] = {all.along * splat(0x1p-24F), all.stiffness * splat(0x1p-48F)};
    }
  }

 private:
  static constexpr float kPeak = 8192;

  Values in_;
  F to_slope_;
  PairedValues<32> values_;
};

struct Iq4Codes {
  using RoughTries = RoughIq4Tries;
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
  static constexpr auto kPicked =
      PickedStarts{7, {-107.4F, 92.9F, -121.8F, 112.0F, -132.2F, 125.2F, -145.6F}};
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
