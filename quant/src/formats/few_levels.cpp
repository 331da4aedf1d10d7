// Q1_0, Q2_0, TQ1_0 and TQ2_0: two to four levels under one scale, so value = d × level.
#include "kernels/fit_scale.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

struct SignCodes {
  static constexpr int kGroup = 1;

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F /*per_step*/, F* levels) {
    *levels = times_sign(splat(1.0F), *x);
  }
};

/// d at byte 0, then a bit for each value: 1 for d and 0 for −d.
struct Q1_0 : BlockFormat<DType::Q1_0, 128, 0> {
  using Codes = SignCodes;
  using Bits = Fields<2, 1>;
  static constexpr auto kSearch = &EffortRow::coarse;

  static void decode(const Byte* block, float* out) {
    const F values = plus_and_minus(negated(half_at(block)));
    store_all<128>(out, [&](int i) { return pick(values, Bits::load_unmasked(block, i)); });
  }

  static void fit(Values in, const Search& /*search*/, BlockScales& out) {
    out.d = storable_scale(step_sums<Codes, 128>(in, zero()).fit().step);
    out.scale[0] = splat(1.0F);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    QUANTMILL_UNROLL
    for (int i = 0; i < 128; ++i) Bits::put(out, i, ~(bits(levels[i]) >> 31));
  }
};

/// Codes of level + 1, with d at byte `DOffset`.
template <DType Type, int High, int DOffset>
struct FromMinusOne : BlockFormat<Type, block_values(Type), DOffset> {
  using Codes = Uniform<-1, High>;
  static constexpr auto kSearch = &EffortRow::coarse;
  // The anchor of ternary values is their d, so these come back exactly without a lattice.
  static constexpr bool kHoldsLattices = High > 1;
  static constexpr Starts kStarts =
      High == 1 ? Starts{Starts::kBulk, 0.9F, 1.2F} : Starts{Starts::kBulk, 1.18F, 1.3F, -1};

  static void fit(Values in, const Search& search, Scales<1>& out) {
    fit_one_scale<FromMinusOne>(in, search, out);
  }
};

template <DType Type, int High, int DOffset, class Bits>
struct TwoBits : FromMinusOne<Type, High, DOffset> {
  static void decode(const Byte* block, float* out) {
    const F values = half_at(block + DOffset) * four_from(-1);
    store_all<TwoBits::kValues>(out,
                                [&](int i) { return pick(values, Bits::load_unmasked(block, i)); });
  }

  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    out.put_half(DOffset, scales.d);
    QUANTMILL_UNROLL
    for (int i = 0; i < TwoBits::kValues; ++i) Bits::put(out, i, TwoBits::Codes::code(levels[i]));
  }
};

using Q2_0 = TwoBits<DType::Q2_0, 2, 0, Fields<2, 2>>;
using TQ2_0 = TwoBits<DType::TQ2_0, 1, 64, Fields<0, 2, 32>>;

/// Each byte is a binary fraction with five ternary digits, the first most significant. Three runs
/// of 32, 16 and 4 bytes hold 160, 80 and 16 values: all first digits, then all second ones, and
/// so on. d is at byte 52.
struct TQ1_0 : FromMinusOne<DType::TQ1_0, 1, 52> {
  static ByteLevels<256> unpack(const Byte* block) {
    // Tripling a byte drops its first digit. These are the bytes of values i onward, multiplied so
    // that their digits come first.
    const auto fractions = [&](int i) {
      const auto power = [&](int k) {
        constexpr Byte kPowers[5] = {1, 3, 9, 27, 81};
        return kPowers[i + k < 240 ? (i + k - 160) / 16 : k % 16 / 4];
      };
      B bytes = i < 160 ? read<B>(block + i % 32) : repeat_16(block + 32);
      if (i + kByteLanes > 240) {
        const B last =
            pick(repeat_16(block + 36), vector_of<B, Byte>([](int k) { return 12 + k % 4; }));
        bytes = vector_of<B, Byte>([&](int k) { return i + k < 240; }) != 0 ? bytes : last;
      }
      if (i >= 160) return bytes * vector_of<B, Byte>(power);
      // x86 has no product of bytes, and a few sums are faster than its stand-in.
      QUANTMILL_UNROLL
      for (int digit = 0; digit < i / 32; ++digit) bytes = bytes + bytes + bytes;
      return bytes;
    };
    return [&](int i) {
      const B fraction = fractions(i);
      return __builtin_bit_cast(B, (fraction < 86) - (fraction > 170));
    };
  }

  static void decode(const Byte* block, const ByteLevels<256>& levels, float* out) {
    const F d = half_at(block + 52);
    store_all<256>(out, [&](int i) { return d * levels(i); });
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    const auto put_run = [&](int first_byte, int bytes, int digits, const F* run) {
      QUANTMILL_UNROLL
      for (int k = 0; k < bytes; ++k) {
        F number = zero();
        QUANTMILL_UNROLL
        for (int n = 0; n < 5; ++n) {
          number = exact_fma(number, splat(3.0F), n < digits ? run[n * bytes + k] : splat(-1.0F));
        }
        // 256·number/243 rounded up: it is a multiple of 1/243, so add just under a half and round.
        const F fraction = (number + splat(121 + 0.473F)) * splat(256.0F / 243);
        Fields<0, 8>::put(out, first_byte + k, bits(fraction + splat(kRounder)));
      }
    };
    put_run(0, 32, 5, levels);
    put_run(32, 16, 5, levels + 160);
    put_run(48, 4, 4, levels + 240);
    out.put_half(52, scales.d);
  }
};

}  // namespace

QUANTMILL_CODEC(Q1_0);
QUANTMILL_CODEC(Q2_0);
QUANTMILL_CODEC(TQ1_0);
QUANTMILL_CODEC(TQ2_0);

}  // namespace quantmill::QUANTMILL_TARGET
