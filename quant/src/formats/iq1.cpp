// IQ1_S and IQ1_M: value = (d × (2·scale + 1)) × (element ± 1/8). An 11-bit index names an entry of
// eight elements −1, 0 or 1, and a set shift bit chooses −1/8.
#include "codebooks.h"
#include "kernels/fits/codebook.h"
#include "kernels/grid.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

using TernaryGrid = Grid<codebooks::kIq1, 8, 3>;

/// The codebook's elements in eighths, plus 10.
inline constexpr struct RaisedEighths {
  alignas(64) Byte at[sizeof codebooks::kIq1] = {};

  consteval RaisedEighths() {
    for (std::size_t k = 0; k < sizeof at; ++k)
      at[k] = static_cast<Byte>(8 * codebooks::kIq1[k] + 10);
  }
} kRaisedEighths;

/// `Group` values share a shift.
template <int Group>
struct ShiftedGridCodes {
  static constexpr int kGroup = Group;

  template <int Count = kGroup>
  __attribute__((noinline)) static void nearest(const F* x, const F* w, F per_step, F* levels) {
    for (int first = 0; first < Count; first += Group) {
      TernaryGrid::Costs costs[kShared];
      F lean = zero();
      for (int n = 0, at = first; n < kShared; ++n, at += 8) {
        F t[8];
        in_steps(x + at, per_step, t);
        costs[n] = {t, w + at};
        QUANTMILL_UNROLL
        for (int i = 0; i < 8; ++i) lean = fma(w[at + i], t[i], lean);
      }
      // Each cost is counted from that of 0 in every element, which depends on the shift.
      F saving = lean * splat(-4 * kShift);
      I entries[2][kShared];
      for (int n = 0; n < kShared; ++n) {
        entries[0][n] = TernaryGrid::cheapest(costs[n], splat(1.0F), splat(kShift));
        entries[1][n] = TernaryGrid::cheapest(costs[n], splat(1.0F), splat(-kShift));
        saving = fma(TernaryGrid::cost_of(entries[0][n]) - TernaryGrid::cost_of(entries[1][n]),
                     costs[n].unit, saving);
      }
      put_group(entries, saving > zero(), levels + first);
    }
  }

  /// The searches take the two shifts in turn, and each entry then competes under both.
  template <int Count>
  class Shortlist {
   public:
    static constexpr bool kIsExact = false;

    struct Chosen {
      I entries[Count / Group][2][Group / 8];
      M lowered[Count / Group];
      StepSums sums;
    };

    __attribute__((noinline)) void search(Values in, const F* per_steps, int count) {
      F ratios[kMostSearches];
      const F greatest = as_ratios(per_steps, count, ratios);
      TernaryGrid::Costs costs[Count / 8];
      for (int first = 0; first < Count; first += 8) {
        F t[8];
        in_steps(in.x + first, greatest, t);
        costs[first / 8] = {t, in.w + first};
      }
      for (int k = 0; k < count; ++k) {
        for (int n = 0; n < Count / 8; ++n) {
          const I entry =
              TernaryGrid::cheapest(costs[n], ratios[k], splat(k % 2 == 0 ? kShift : -kShift));
          found_[0][k][n].entry = entry;
          found_[1][k][n].entry = entry;
        }
      }
    }

    __attribute__((noinline)) void add_sums(Values in, int count) {
      for (int n = 0; n < Count / 8; ++n) add_sums(in + 8 * n, n, count);
    }

    QUANTMILL_INLINE Chosen choose(const Contest& contest) const {
      Chosen chosen;
      chosen.sums = {zero(), zero()};
      QUANTMILL_UNROLL
      for (int group = 0; group < Count / Group; ++group) {
        StepSums sums[2] = {{zero(), zero()}, {zero(), zero()}};
        for (int n = 0; n < kShared; ++n) {
          QUANTMILL_UNROLL
          for (int side = 0; side < 2; ++side) {
            const Candidate best = contest.winner(found_[side], group * kShared + n);
            chosen.entries[group][side][n] = best.entry;
            sums[side] = sums[side] + best.sums;
          }
        }
        chosen.lowered[group] = contest.merit(sums[1]) > contest.merit(sums[0]);
        chosen.sums = chosen.sums + either(chosen.lowered[group], sums[1], sums[0]);
      }
      return chosen;
    }

    QUANTMILL_INLINE void put_levels(const Chosen& chosen, F* x) const {
      for (int group = 0; group < Count / Group; ++group, x += Group) {
        put_group(chosen.entries[group], chosen.lowered[group], x);
      }
    }

   private:
    /// Works out the sums of the entries for the n-th eight values.
    QUANTMILL_INLINE void add_sums(Values in, int n, int count) {
      F wx[8];
      StepSums of_ones = {zero(), zero()};
      QUANTMILL_UNROLL
      for (int i = 0; i < 8; ++i) {
        wx[i] = in.w[i] * in.x[i];
        of_ones = of_ones + StepSums{wx[i], in.w[i]};
      }
      for (int k = 0; k < count; ++k) {
        StepSums sums = {zero(), of_ones.stiffness * splat(kShift * kShift)};
        F weighted = zero();
        QUANTMILL_UNROLL
        for (int i = 0; i < 8; ++i) {
          const F level = TernaryGrid::level_of(found_[0][k][n].entry, i);
          const F wl = in.w[i] * level;
          sums = {fma(wx[i], level, sums.along), sums.stiffness + abs(wl)};
          weighted += wl;
        }
        QUANTMILL_UNROLL
        for (int side = 0; side < 2; ++side) {
          const F shift = splat(side == 0 ? kShift : -kShift);
          found_[side][k][n].sums = {fma(of_ones.along, shift, sums.along),
                                     fma(weighted, shift + shift, sums.stiffness)};
        }
      }
    }

    Candidate found_[2][kMostSearches][Count / 8];  ///< Raised, then lowered.
  };

  /// The index of a group's entry, with its shift bit above it.
  static I code(const F* levels) {
    const M lowered = levels[0] < round_within(levels[0], splat(1.0F), 0, -1, 1);
    return TernaryGrid::index_of([&](int i) { return levels[i]; }) |
           select(lowered, splat(2048), splat(0));
  }

 private:
  static constexpr float kShift = 0.125F;

  /// How many entries share a shift.
  static constexpr int kShared = Group / 8;

  /// Eight values in steps. The limit keeps one that clips from taking all precision of the costs.
  QUANTMILL_INLINE static void in_steps(const F* x, F per_step, F* t) {
    QUANTMILL_UNROLL
    for (int i = 0; i < 8; ++i) t[i] = min(max(x[i] * per_step, splat(-32.0F)), splat(32.0F));
  }

  /// The levels of a group, given its entries for the shift up and for the shift down.
  QUANTMILL_INLINE static void put_group(const I (&entries)[2][kShared], M lowered, F* levels) {
    const F shift = select(lowered, splat(-kShift), splat(kShift));
    for (int n = 0; n < kShared; ++n, levels += 8) {
      const I entry = select(lowered, entries[1][n], entries[0][n]);
      QUANTMILL_UNROLL
      for (int i = 0; i < 8; ++i) levels[i] = TernaryGrid::level_of(entry, i) + shift;
    }
  }
};

/// kFew three-bit fields from the n-th on, of which each 16-bit word has four.
QUANTMILL_INLINE I triples(const Byte* words, int n) {
  const I places =
      vector_of<I, std::int32_t>([&](int k) { return (n + k) % 8 / 4 * 16 + k % 4 * 3; });
  return shift_right_each(splat(read<std::int32_t>(&words[std::size_t{4} * (n / 8)])), places) &
         splat(7);
}

/// `Format` says where things lie. The 16 bytes from kHigh on follow the indices' low bytes, and
/// hold each one's upper bits at entry_bit(group) and each shift at shift_bit(n). d(block) gives
/// that, and scales(block, j) kFew of those.
template <class Format, DType Type, int Sub, int Group, int... Halves>
struct Iq1 : BlockFormat<Type, Sub, Halves...> {
  using Codes = ShiftedGridCodes<Group>;
  using SubScales = Odd<7>;
  static constexpr auto kSearch = &EffortRow::ternary;
  static constexpr Starts kStarts = {Starts::kBulk, 0.745F, 1.345F, 1, 0.1F};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 10.0F, 18.0F};
  /// Codes count eighths.
  static constexpr CodeRange kRange = {0, 18, 9};

  struct LookUps {
    Unpacked<std::uint16_t, 256 / Group> lowerings;
    WideEntries<32> entries;
  };

  QUANTMILL_INLINE static LookUps look_ups(const Byte* block) {
    const auto lowerings = [&](int n) QUANTMILL_INLINED {
      const auto bit = [&](int k) { return Format::shift_bit((n + k) % (256 / Group)); };
      return upper_fields<1>(block + Format::kHigh, bit) >> 7;
    };
    const auto entries = [&](int group) QUANTMILL_INLINED {
      const auto bit = [&](int k) { return Format::entry_bit(group + k); };
      return widen_bytes(block + Format::kHigh - 32 + group) |
             upper_fields<3>(block + Format::kHigh, bit);
    };
    return {lowerings, entries};
  }

  QUANTMILL_INLINE static B codes(const LookUps& found, Pieces at) {
    return TernaryGrid::bytes_at(at, found.entries, kRaisedEighths.at) -
           found.lowerings.template spread<Group>(at, [](int /*k*/) { return 0; });
  }

  QUANTMILL_INLINE static F whole_steps(const Byte* block, int j) {
    return splat_half(Format::d(block)) * to_float((Format::scales(block, j) << 1) | splat(1));
  }
  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    return whole_steps(block, j) * splat(0.125F);
  }

  /// kFew shift bits from the n-th on, in the sign bits.
  QUANTMILL_INLINE static I shifts(const Byte* block, int n) {
    const Byte* from = block + Format::kHigh + Format::shift_bit(n) / 32 * 4;
    if constexpr (Group == 32) return few_u16(from) << 16;
    return Fields<0, 4>::load_unmasked<kFew>(from, n % 8) << 28;
  }

  struct Parts {
    Unpacked<float, 256 / Sub> steps;
    Unpacked<float, 256 / Group> shifts;
    WideEntries<32> entries;
  };

  static Parts unpack(const Byte* block) {
    return {[&](int j) { return whole_steps(block, j); },
            [&](int n) { return times_sign(splat(0.125F), from_bits(shifts(block, n))); },
            look_ups(block).entries};
  }

  static void decode(const Byte* /*block*/, const Parts& parts, float* out) {
    store_scaled(out, parts.steps, [&](int i) {
      F shift = splat(parts.shifts(i / Group));
      if constexpr (Group < kLanes) {
        const M later = vector_of<F, float>([](int k) { return k / Group; }) > zero();
        shift = select(later, splat(parts.shifts(i / Group + 1)), shift);
      }
      return TernaryGrid::levels_at(i, parts.entries) + shift;
    });
  }
};

/// d, 32 low bytes of indices, then 16 bits for each 32 values: the top three bits of four indices,
/// the scale and the shift.
struct IQ1_S : Iq1<IQ1_S, DType::IQ1_S, 32, 32, 0> {
  static constexpr int kHigh = 34;

  static std::uint16_t d(const Byte* block) { return read<std::uint16_t>(block); }
  static constexpr int entry_bit(int group) { return group / 4 * 16 + group % 4 * 3; }
  static constexpr int shift_bit(int j) { return 16 * j + 15; }
  static I scales(const Byte* block, int j) {
    return (few_u16(&block[34 + 2 * j]) >> 12) & splat(7);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    for (int group = 0; group < 32; ++group, levels += 8) {
      const I code = Codes::code(levels);
      const int word = 8 * 34 + group / 4 * 16;
      Fields<2, 8>::put(out, group, code);
      out.put(word + group % 4 * 3, 3, (code >> 8) & splat(7));
      if (group % 4 != 0) continue;
      out.put(word + 12, 3, SubScales::code(scales.scale[group / 4]));
      out.put(word + 15, 1, code >> 11);
    }
  }
};

/// 32 low bytes of indices, a nibble for each with its top three bits and its shift, then four
/// 16-bit words. Each has four scales, under one nibble of d.
struct IQ1_M : Iq1<IQ1_M, DType::IQ1_M, 16, 8> {
  static constexpr int kHigh = 32;
  using High = Fields<kHigh, 4>;

  static std::uint16_t d(const Byte* block) {
    // One product moves the four nibbles to the top, side by side.
    const std::uint64_t nibbles = read<std::uint64_t>(block + 48) >> 12 & 0x000F000F000F000F;
    return static_cast<std::uint16_t>(nibbles * 0x0001001001001000 >> 48);
  }
  static constexpr int entry_bit(int group) { return 4 * group; }
  static constexpr int shift_bit(int group) { return 4 * group + 3; }
  static I scales(const Byte* block, int j) { return triples(block + 48, j); }

  static bool is_finite(const Byte* block) { return is_finite_half(d(block)); }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    for (int group = 0; group < 32; ++group, levels += 8) {
      const I code = Codes::code(levels);
      Fields<0, 8>::put(out, group, code);
      High::put(out, group, code >> 8);
    }
    for (int j = 0; j < 16; ++j) {
      out.put(8 * 48 + j / 4 * 16 + j % 4 * 3, 3, SubScales::code(scales.scale[j]));
    }
    for (int k = 0; k < 4; ++k) {
      out.put(8 * 48 + 16 * k + 12, 4, (to_half(scales.d) >> 4 * k) & splat(15));
    }
  }
};

}  // namespace

QUANTMILL_CODEC(IQ1_S);
QUANTMILL_CODEC(IQ1_M);

}  // namespace quantmill::QUANTMILL_TARGET
