// The IQ2 and IQ3 types: value = ±(d × (2·scale + 1) × unit) × level. Codebook entries give the
// levels, and each group of 8 values has its signs. d is at byte 0.
#include "codebooks.h"
#include "kernels/fits/codebook.h"
#include "kernels/grid.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

/// With `EvenSigns`, only seven signs are stored, and the eighth makes the minus signs even.
template <class Magnitudes, bool EvenSigns>
struct SignedGridCodes {
  static constexpr int kGroup = 8;

  template <int Count = kGroup>
  __attribute__((noinline)) static void nearest(const F* x, const F* w, F per_step, F* levels) {
    const Searches<Count> searches({x, w}, per_step);
    I entries[Count / kWidth];
    for (int n = 0; n < Count / kWidth; ++n)
      entries[n] = Magnitudes::cheapest(searches.costs[n], splat(1.0F));
    put_signed<Count>(entries, searches.signs, levels);
  }

  template <int Count>
  class Shortlist {
    static constexpr int kEntries = Count / Magnitudes::kWidth;

   public:
    static constexpr bool kIsExact = true;

    struct Chosen {
      I entries[kEntries];
      StepSums sums;
    };

    __attribute__((noinline)) void search(Values in, const F* per_steps, int count) {
      F ratios[kMostSearches];
      const Searches<Count> searches(in, as_ratios(per_steps, count, ratios));
      if constexpr (EvenSigns) {
        for (int i = 0; i < Count; ++i) signs_[i] = searches.signs[i];
      }
      for (int k = 0; k < count; ++k) {
        for (int n = 0; n < kEntries; ++n) {
          found_[k][n].entry = Magnitudes::cheapest(searches.costs[n], abs(ratios[k]));
        }
      }
    }

    __attribute__((noinline)) void add_sums(Values in, int count) {
      const F* signs = EvenSigns ? signs_ : in.x;
      for (int n = 0, first = 0; n < kEntries; ++n, first += kWidth) {
        F wx[kWidth];
        QUANTMILL_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          wx[i] = times_sign(in.w[first + i] * in.x[first + i], signs[first + i]);
        }
        for (int k = 0; k < count; ++k) {
          Candidate& found = found_[k][n];
          const auto level = [&](int i)
                                 QUANTMILL_INLINED { return Magnitudes::level_of(found.entry, i); };
          found.sums = sums_of_levels<kWidth>(wx, in.w + first, level);
        }
      }
    }

    QUANTMILL_INLINE Chosen choose(const Contest& contest) const {
      Chosen chosen;
      chosen.sums = {zero(), zero()};
#pragma GCC unroll 2
      for (int n = 0; n < kEntries; ++n) {
        const Candidate best = contest.winner(found_, n);
        chosen.entries[n] = best.entry;
        chosen.sums = chosen.sums + best.sums;
      }
      return chosen;
    }

    QUANTMILL_INLINE void put_levels(const Chosen& chosen, F* x) const {
      put_signed<Count>(chosen.entries, EvenSigns ? signs_ : x, x);
    }

   private:
    Candidate found_[kMostSearches][kEntries];
    F signs_[EvenSigns ? Count : 1];  ///< Other signs are those of the values.
  };

 private:
  static constexpr int kWidth = Magnitudes::kWidth;

  /// The signs of `Count` values, and what finds their magnitudes at this step or larger ones.
  template <int Count>
  struct Searches {
    F signs[Count];
    typename Magnitudes::Costs costs[Count / kWidth];

    QUANTMILL_INLINE Searches(Values in, F per_step) {
      for (int first = 0; first < Count; first += 8) {
        F t[8];
        QUANTMILL_UNROLL
        for (int i = 0; i < 8; ++i) {
          signs[first + i] = in.x[first + i];
          // The limit keeps a value that clips anyway from taking all the precision of the costs.
          t[i] = min(abs(in.x[first + i] * per_step), splat(16 * Magnitudes::kHighest));
        }
        if constexpr (EvenSigns) make_even(t, in.w + first, signs + first);
        QUANTMILL_UNROLL
        for (int i = 0; i < 8; i += kWidth) costs[(first + i) / kWidth] = {t + i, in.w + first + i};
      }
    }
  };

  template <int Count>
  QUANTMILL_INLINE static void put_signed(const I* entries, const F* signs, F* levels) {
    for (int first = 0; first < Count; first += kWidth) {
      const I entry = entries[first / kWidth];
      QUANTMILL_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        levels[first + i] = times_sign(Magnitudes::level_of(entry, i), signs[first + i]);
      }
    }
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

/// Sets the top bit of each byte that has an odd number of others.
QUANTMILL_INLINE I with_eighth_signs(I signs) {
  I parity = signs ^ (signs << 4);
  parity ^= parity << 2;
  parity ^= parity << 1;
  return signs | (parity & splat(~0x7F7F7F7F));
}

/// `Format` says where things lie. entries(block) gives all indices, scales(block, j) kFew scales,
/// and signs(block, j) a byte for each group of kFew sub-blocks. put_entry(), put_signs() and
/// put_scale() each store one.
template <class Format, DType Type, int Sub, class Magnitudes, class Entries, bool EvenSigns>
struct SignedGrid : BlockFormat<Type, Sub, 0> {
  using Codes = SignedGridCodes<Magnitudes, EvenSigns>;
  using SubScales = Odd<15>;
  static constexpr auto kSearch = &EffortRow::grid;
  static constexpr Starts kBlockStarts = {Starts::kPeak, 22.0F, 35.0F};
  static constexpr CodeRange kRange = {0, static_cast<int>(Magnitudes::kHighest)};

  struct LookUps {
    Unpacked<std::int32_t, 256 / Sub> signs;
    Entries entries;
  };

  QUANTMILL_INLINE static LookUps look_ups(const Byte* block) {
    const auto signs = [&](int j) {
      return EvenSigns ? with_eighth_signs(Format::signs(block, j)) : Format::signs(block, j);
    };
    return {signs, Format::entries(block)};
  }

  QUANTMILL_INLINE static B codes(const LookUps& found, Pieces at) {
    return Magnitudes::bytes_at(at, found.entries);
  }
  QUANTMILL_INLINE static B sign_bytes(const LookUps& found, Pieces at) {
    return signs_of_own_bits(found.signs.template spread<Sub>(at, [](int k) { return k / 8; }));
  }

  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    const F scale = to_float(Format::scales(block, j));
    return half_at(block) * exact_fma(scale, splat(2 * Format::kUnit), splat(Format::kUnit));
  }

  struct Parts {
    Unpacked<float, 256 / Sub> steps;
    LookUps found;
  };

  static Parts unpack(const Byte* block) {
    return {[&](int j) { return steps(block, j); }, look_ups(block)};
  }

  static void decode(const Byte* /*block*/, const Parts& parts, float* out) {
    store_sub_blocks<256, Sub>(out, [&](int j) {
      return [&, step = plus_and_minus(splat(parts.steps(j))),
              signs = splat(parts.found.signs(j))](int i) {
        const I own = vector_of<I, std::int32_t>([&](int k) { return i % Sub + k; });
        return pick(step, shift_right_each(signs, own)) *
               Magnitudes::levels_at(i, parts.found.entries);
      };
    });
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
  static I words(const Byte* block, int j) {
    return few_words(&block[Offset + Stride * j], Stride);
  }
  static I signs(const Byte* block, int j) {
    const I all = words(block, j);
    const I pairs = (all & splat(0x3FFF)) | ((all << 2) & splat(0x3FFF0000));
    return pairs + (pairs & splat(0x3F803F80));
  }
  static I scales(const Byte* block, int j) { return (words(block, j) >> 28) & splat(15); }
  static void put_signs(const Packer& out, int group, I signs) {
    out.put(8 * (Offset + group / 4 * Stride) + group % 4 * 7, 7, signs);
  }
  static void put_scale(const Packer& out, int j, I scale) {
    out.put(8 * (Offset + j * Stride) + 28, 4, scale);
  }
};

template <int Offset>
struct ScaleNibbles {
  static I scales(const Byte* block, int j) {
    return Fields<Offset, 4>::template load<kFew>(block, j);
  }
  static void put_scale(const Packer& out, int j, I scale) {
    Fields<Offset, 4>::put(out, j, scale);
  }
};

/// Entries with their low bytes from byte 2 on and their other bits in `High`; a sign byte a group.
template <class High, int SignOffset>
struct SplitEntries {
  QUANTMILL_INLINE static auto entries(const Byte* block) {
    return [block](int n) QUANTMILL_INLINED {
      constexpr int kWidth = 8 / High::kPerByte;
      return widen_bytes(block + 2 + n) |
             upper_fields<kWidth>(block + High::byte(0), [&](int k) { return kWidth * (n + k); });
    };
  }
  static void put_entry(const Packer& out, int n, I entry) {
    Fields<2, 8>::put(out, n, entry);
    High::put(out, n, entry >> 8);
  }
  static void put_signs(const Packer& out, int group, I signs) {
    Fields<SignOffset, 8>::put(out, group, signs);
  }
};

/// Eight records of four entry bytes and a word.
struct IQ2_XXS
    : SignedGrid<IQ2_XXS, DType::IQ2_XXS, 32, Grid<codebooks::kIq2Xxs, 8, 3>, ByteEntries<8>, true>,
      SignsAndScaleWords<6, 8> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 21.0F, 40.0F, 1, 0.12F, 8};

  static ByteEntries<8> entries(const Byte* block) { return {block + 2}; }
  static void put_entry(const Packer& out, int n, I entry) {
    out.put(8 * (2 + n / 4 * 8 + n % 4), 8, entry);
  }
};

/// For each group, 16 bits with a nine-bit entry under seven signs. Then the scales.
struct IQ2_XS
    : SignedGrid<IQ2_XS, DType::IQ2_XS, 16, Grid<codebooks::kIq2Xs, 8, 3>, WideEntries<32>, true>,
      ScaleNibbles<66> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 19.0F, 43.5F, 1, 0.14F, 8};

  static WideEntries<32> entries(const Byte* block) {
    return [&](int n) { return read<Shorts>(&block[2 + 2 * n]) & 511; };
  }
  static I signs(const Byte* block, int j) {
    const I both = few_words(&block[2 + 4 * j]);
    return ((both >> 9) & splat(0x7F)) | ((both >> 17) & splat(0x7F00));
  }
  static void put_entry(const Packer& out, int n, I entry) { out.put(16 + 16 * n, 9, entry); }
  static void put_signs(const Packer& out, int group, I signs) {
    out.put(25 + 16 * group, 7, signs);
  }
};

struct IQ2_S
    : SignedGrid<IQ2_S, DType::IQ2_S, 16, Grid<codebooks::kIq2S, 8, 3>, WideEntries<32>, false>,
      SplitEntries<Fields<66, 2>, 34>,
      ScaleNibbles<74> {
  static constexpr float kUnit = 0.125F;
  static constexpr Starts kStarts = {Starts::kBulk, 20.5F, 44.0F, 1, 0.22F, 8};

  static I signs(const Byte* block, int j) { return few_u16(&block[34 + 2 * j]); }
};

/// 64 entry bytes, then eight words.
struct IQ3_XXS
    : SignedGrid<IQ3_XXS, DType::IQ3_XXS, 32, Grid<codebooks::kIq3Xxs, 4, 8>, ByteEntries<4>, true>,
      SignsAndScaleWords<66, 4> {
  static constexpr float kUnit = 0.25F;
  static constexpr Starts kStarts = {Starts::kBulk, 36.0F, 59.0F, 1, 0.5F, 4};

  static ByteEntries<4> entries(const Byte* block) { return {block + 2}; }
  static void put_entry(const Packer& out, int n, I entry) { Fields<2, 8>::put(out, n, entry); }
};

struct IQ3_S
    : SignedGrid<IQ3_S, DType::IQ3_S, 32, Grid<codebooks::kIq3S, 4, 8>, WideEntries<64>, false>,
      SplitEntries<Fields<66, 1>, 74>,
      ScaleNibbles<106> {
  static constexpr Starts kStarts = {Starts::kBulk, 8.8F, 14.2F, 1, 0.5F, 1};

  static I signs(const Byte* block, int j) { return few_words(&block[74 + 4 * j]); }
};

}  // namespace

QUANTMILL_CODEC(IQ2_XXS);
QUANTMILL_CODEC(IQ2_XS);
QUANTMILL_CODEC(IQ2_S);
QUANTMILL_CODEC(IQ3_XXS);
QUANTMILL_CODEC(IQ3_S);

}  // namespace quantmill::QUANTMILL_TARGET
