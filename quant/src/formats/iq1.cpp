// IQ1_S and IQ1_M: value = (d × (2·scale + 1)) × (element ± 1/8). An 11-bit index names an entry of
// eight elements −1, 0 or 1, and a set shift bit chooses −1/8.
#include "codebooks.h"
#include "kernels/fit_scale.h"
#include "kernels/grid.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

using TernaryGrid = Grid<codebooks::kIq1, 8, 3>;

/// `Group` values share a shift.
template <int Group>
struct ShiftedGridCodes {
  static constexpr int kGroup = Group;

  __attribute__((noinline)) static void nearest(const F* x, const F* w, F per_step, F* levels) {
    F lowered[Group];
    const F raised_error = with_shift(0.125F, x, w, per_step, levels);
    const M lower = with_shift(-0.125F, x, w, per_step, lowered) < raised_error;
    for (int i = 0; i < Group; ++i) levels[i] = select(lower, lowered[i], levels[i]);
  }

  QUANTMILL_INLINE static F with_shift(float shift, const F* x, const F* w, F per_step, F* levels) {
    F error = zero();
    for (int first = 0; first < Group; first += 8) {
      F t[8];
      QUANTMILL_UNROLL
      for (int i = 0; i < 8; ++i) {
        t[i] = min(max(fma(x[first + i], per_step, splat(-shift)), splat(-32.0F)), splat(32.0F));
      }
      TernaryGrid::nearest(t, w + first, levels + first);
      QUANTMILL_UNROLL
      for (int i = 0; i < 8; ++i) {
        const F miss = t[i] - levels[first + i];
        error = fma(w[first + i] * miss, miss, error);
        levels[first + i] += splat(shift);
      }
    }
    return error;
  }

  /// The index of a group's entry, with its shift bit above it.
  static I code(const F* levels) {
    const M lowered = levels[0] < round_within(levels[0], splat(1.0F), 0, -1, 1);
    return TernaryGrid::index_of([&](int i) { return levels[i]; }) |
           select(lowered, splat(2048), splat(0));
  }
};

/// `Format` says where things lie, with d(block), entry(block, group), shift(block, group) and
/// scale(block, sub).
template <class Format, DType Type, int Sub, int Group, int... Halves>
struct Iq1 : BlockFormat<Type, Sub, Halves...> {
  using Codes = ShiftedGridCodes<Group>;
  using SubScales = Odd<7>;
  static constexpr auto kSearch = &EffortRow::ternary;
  static constexpr Starts kStarts = {Starts::kBulk, 0.75F, 1.33F, 1, 0.1F};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 10.0F, 18.0F};

  static void decode(const Byte* block, float* out) {
    static constexpr Table<8> kFactors([](int scale) { return 2 * scale + 1; });
    // Four times 16 shifts: for each setting of two groups' bits.
    static constexpr Table<64> kShifts(
        [](int i) { return ((i / 16 >> (i / 8 % 2)) & 1) != 0 ? -0.125 : 0.125; });
    const F d = splat_half(Format::d(block));
    store_all<256>(out, [&](int i) {
      int shifts = Format::shift(block, i / 8);
      if constexpr (kLanes == 16) shifts += 2 * Format::shift(block, i / 8 + 1);
      const F elements = TernaryGrid::levels_at(i, [&](int n) { return Format::entry(block, n); });
      return (d * splat(kFactors.at[Format::scale(block, i / Sub)])) *
             (elements + load(&kShifts.at[std::size_t{16} * shifts]));
    });
  }

  static void fit(Values in, const Search& search, Scales<256 / Sub>& out) {
    fit_sub_scales<Format>(in, search, out);
  }
};

/// d, 32 low bytes of indices, then 16 bits for each 32 values: the top three bits of four indices,
/// the scale and the shift.
struct IQ1_S : Iq1<IQ1_S, DType::IQ1_S, 32, 32, 0> {
  static std::uint16_t d(const Byte* block) { return read<std::uint16_t>(block); }
  static int word(const Byte* block, int j) { return read<std::uint16_t>(&block[34 + 2 * j]); }
  static int entry(const Byte* block, int group) {
    return block[2 + group] | ((word(block, group / 4) >> (group % 4 * 3)) & 7) << 8;
  }
  static int shift(const Byte* block, int group) { return word(block, group / 4) >> 15; }
  static int scale(const Byte* block, int j) { return (word(block, j) >> 12) & 7; }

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
  using High = Fields<32, 4>;

  static int word(const Byte* block, int k) { return read<std::uint16_t>(&block[48 + 2 * k]); }
  static std::uint16_t d(const Byte* block) {
    int half = 0;
    for (int k = 0; k < 4; ++k) half |= word(block, k) >> 12 << 4 * k;
    return half;
  }
  static int entry(const Byte* block, int group) {
    return block[group] | (High::get(block, group) & 7) << 8;
  }
  static int shift(const Byte* block, int group) { return High::get(block, group) >> 3; }
  static int scale(const Byte* block, int j) { return (word(block, j / 4) >> (j % 4 * 3)) & 7; }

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
