// Q1_0, Q2_0, TQ1_0 and TQ2_0: two to four levels under one scale, so value = d × level.
#include "kernels/fits/scale.h"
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
  static constexpr CodeRange kRange = {0, 2, 1};

  QUANTMILL_INLINE static B codes(Pieces at) { return Bits::load_bytes<1>(at); }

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
  static constexpr CodeRange kRange = {0, 3, 1};

  QUANTMILL_INLINE static B codes(Pieces at) { return Bits::load_bytes(at); }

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
  static constexpr CodeRange kRange = {0, 2, 1};

  QUANTMILL_INLINE static B codes(Pieces at) {
    const auto start = [](int i) { return i < 160 ? i % 32 : i < 240 ? 32 : 36; };
    B bytes = load_pieces(at.block, start(at.i), start(at.far_i));
    if (at.far_i == 240) {
      bytes =
          pick(bytes,
               vector_of<B, Byte>([&](int k) { return at.value(k) < 240 ? k % 16 : 12 + k % 4; }));
    }
    // Tripling a byte drops its first digit.
    return leading_trits(bytes, [&](int k) QUANTMILL_INLINED {
      constexpr int kPowers[5] = {1, 3, 9, 27, 81};
      const int i = at.value(k);
      return kPowers[i < 160 ? i / 32 : i < 240 ? i / 16 - 10 : i % 16 / 4];
    });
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
