// The IQ2 and IQ3 types: value = ±(d × (2·scale + 1) × unit) × level. Codebook entries give the
// levels, and each group of 8 values has its signs. d is at byte 0.
#include "codebooks.h"
#include "kernels/fit_scale.h"
#include "kernels/grid.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

/// With `EvenSigns`, only seven signs are stored, and the eighth makes the minus signs even.
template <class Magnitudes, bool EvenSigns>
struct SignedGridCodes {
  static constexpr int kGroup = 8;

  __attribute__((noinline)) static void nearest(const F* x, const F* w, F per_step, F* levels) {
    F t[8];
    F signs[8];
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; ++i) {
      signs[i] = x[i];
      // The limit keeps a value that clips anyway from taking all the precision of the costs.
      t[i] = min(abs(x[i] * per_step), splat(16 * Magnitudes::kHighest));
    }
    if constexpr (EvenSigns) make_even(t, w, signs);
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; i += Magnitudes::kWidth) Magnitudes::nearest(t + i, w + i, levels + i);
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; ++i) levels[i] = times_sign(levels[i], signs[i]);
  }

  /// Where the minus signs are odd, gives the wrong sign to the value for which that costs least.
  QUANTMILL_INLINE static void make_even(F* t, const F* w, F* signs) {
    I costs[8];
    I least = splat(INT32_MAX);
    I parity = splat(0);
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; ++i) {
      const F cost = w[i] * t[i] * (t[i] + splat(4 * Magnitudes::kLowest));
      costs[i] = (bits(cost) & splat(~7)) | splat(i);
      least = min(least, costs[i]);
      parity ^= bits(signs[i]);
    }
    // Only the least cost can be lowered below zero.
    const I bar = least - (parity >> 31);
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; ++i) {
      const F flip = from_bits(costs[i] - bar);
      t[i] = times_sign(t[i], flip);
      signs[i] = times_sign(signs[i], flip);
    }
  }
};

struct EvenSignBytes {
  Byte of[128] = {};

  consteval EvenSignBytes() {
    for (unsigned i = 0; i < 128; ++i) of[i] = i | __builtin_parity(i) << 7;
  }
};
constexpr EvenSignBytes kEvenSigns;

/// `Format` says where things lie, with entry(block, n), signs(block, group), scale(block, sub) and
/// the matching put_entry(), put_signs() and put_scale().
template <class Format, DType Type, int Sub, class Magnitudes, bool EvenSigns>
struct SignedGrid : BlockFormat<Type, Sub, 0> {
  using Codes = SignedGridCodes<Magnitudes, EvenSigns>;
  using SubScales = Odd<15>;
  static constexpr auto kSearch = &EffortRow::grid;
  static constexpr Starts kBlockStarts = {Starts::kPeak, 22.0F, 35.0F};

  static void decode(const Byte* block, float* out) {
    static constexpr Table<16> kFactors([](int scale) { return (2 * scale + 1) * Format::kUnit; });
    const F d = half_at(block);
    store_all<256>(out, [&](int i) {
      const auto sign_byte = [&](int group) -> unsigned {
        const int stored = Format::signs(block, group);
        return EvenSigns ? kEvenSigns.of[stored] : stored;
      };
      unsigned signs = sign_byte(i / 8) >> (i % 8);
      if constexpr (kLanes == 16) signs |= sign_byte(i / 8 + 1) << 8;
      const F value = (d * splat(kFactors.at[Format::scale(block, i / Sub)])) *
                      Magnitudes::levels_at(i, [&](int n) { return Format::entry(block, n); });
      return select(mask_from_bits(signs), negated(value), value);
    });
  }

  static void fit(Values in, const Search& search, Scales<256 / Sub>& out) {
    fit_sub_scales<Format>(in, search, out);
  }

  static void pack(const Scales<256 / Sub>& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    for (int n = 0; n < 256 / Magnitudes::kWidth; ++n) {
      const auto level = [&](int i) { return abs(levels[n * Magnitudes::kWidth + i]); };
      Format::put_entry(out, n, Magnitudes::index_of(level));
    }
    for (int group = 0; group < 32; ++group) {
      I signs = splat(0);
      QUANTMILL_UNROLL
      for (int i = 0; i < (EvenSigns ? 7 : 8); ++i) {
        signs |= (bits(levels[8 * group + i]) >> 31) & splat(1 << i);
      }
      Format::put_signs(out, group, signs);
    }
    for (int j = 0; j < 256 / Sub; ++j) {
      Format::put_scale(out, j, SubScales::code(scales.scale[j] * splat(1 / Format::kUnit)));
    }
  }
};

/// For each 32 values, a word with four times seven signs and then the scale.
template <int Offset, int Stride>
struct SignsAndScaleWords {
  static std::uint32_t word(const Byte* block, int j) {
    return read<std::uint32_t>(&block[Offset + Stride * j]);
  }
  static int signs(const Byte* block, int group) {
    return static_cast<int>(word(block, group / 4) >> (group % 4 * 7)) & 127;
  }
  static int scale(const Byte* block, int j) { return static_cast<int>(word(block, j) >> 28); }
  static void put_signs(const Packer& out, int group, I signs) {
    out.put(8 * (Offset + group / 4 * Stride) + group % 4 * 7, 7, signs);
  }
  static void put_scale(const Packer& out, int j, I scale) {
    out.put(8 * (Offset + j * Stride) + 28, 4, scale);
  }
};

template <int Offset>
struct ScaleNibbles {
  static int scale(const Byte* block, int j) { return Fields<Offset, 4>::get(block, j); }
  static void put_scale(const Packer& out, int j, I scale) {
    Fields<Offset, 4>::put(out, j, scale);
  }
};

/// Entries with their low bytes from byte 2 on and their other bits in `High`; a sign byte a group.
template <class High, int SignOffset>
struct SplitEntries {
  static int entry(const Byte* block, int n) { return block[2 + n] | High::get(block, n) << 8; }
  static int signs(const Byte* block, int group) { return block[SignOffset + group]; }
  static void put_entry(const Packer& out, int n, I entry) {
    Fields<2, 8>::put(out, n, entry);
    High::put(out, n, entry >> 8);
  }
  static void put_signs(const Packer& out, int group, I signs) {
    Fields<SignOffset, 8>::put(out, group, signs);
  }
};

/// Eight records of four entry bytes and a word.
struct IQ2_XXS : SignedGrid<IQ2_XXS, DType::IQ2_XXS, 32, Grid<codebooks::kIq2Xxs, 8, 3>, true>,
                 SignsAndScaleWords<6, 8> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 21.0F, 40.0F, 1, 0.12F, 8};

  static int entry(const Byte* block, int n) { return block[2 + n / 4 * 8 + n % 4]; }
  static void put_entry(const Packer& out, int n, I entry) {
    out.put(8 * (2 + n / 4 * 8 + n % 4), 8, entry);
  }
};

/// For each group, 16 bits with a nine-bit entry under seven signs. Then the scales.
struct IQ2_XS : SignedGrid<IQ2_XS, DType::IQ2_XS, 16, Grid<codebooks::kIq2Xs, 8, 3>, true>,
                ScaleNibbles<66> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 19.0F, 42.0F, 1, 0.14F, 8};

  static int entry(const Byte* block, int n) {
    return read<std::uint16_t>(&block[2 + 2 * n]) & 511;
  }
  static int signs(const Byte* block, int group) { return block[3 + 2 * group] >> 1; }
  static void put_entry(const Packer& out, int n, I entry) { out.put(16 + 16 * n, 9, entry); }
  static void put_signs(const Packer& out, int group, I signs) {
    out.put(25 + 16 * group, 7, signs);
  }
};

struct IQ2_S : SignedGrid<IQ2_S, DType::IQ2_S, 16, Grid<codebooks::kIq2S, 8, 3>, false>,
               SplitEntries<Fields<66, 2>, 34>,
               ScaleNibbles<74> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 21.0F, 42.0F, 1, 0.22F, 8};
};

/// 64 entry bytes, then eight words.
struct IQ3_XXS : SignedGrid<IQ3_XXS, DType::IQ3_XXS, 32, Grid<codebooks::kIq3Xxs, 4, 8>, true>,
                 SignsAndScaleWords<66, 4> {
  static constexpr float kUnit = 0.25F;
  static constexpr Starts kStarts = {Starts::kBulk, 36.0F, 59.0F, 1, 0.5F, 4};

  static int entry(const Byte* block, int n) { return block[2 + n]; }
  static void put_entry(const Packer& out, int n, I entry) { Fields<2, 8>::put(out, n, entry); }
};

struct IQ3_S : SignedGrid<IQ3_S, DType::IQ3_S, 32, Grid<codebooks::kIq3S, 4, 8>, false>,
               SplitEntries<Fields<66, 1>, 74>,
               ScaleNibbles<106> {
  static constexpr Starts kStarts = {Starts::kBulk, 8.8F, 13.8F, 1, 0.5F, 1};
};

}  // namespace

QUANTMILL_CODEC(IQ2_XXS);
QUANTMILL_CODEC(IQ2_XS);
QUANTMILL_CODEC(IQ2_S);
QUANTMILL_CODEC(IQ3_XXS);
QUANTMILL_CODEC(IQ3_S);

}  // namespace quantmill::QUANTMILL_TARGET
