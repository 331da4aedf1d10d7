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

/// kFew three-bit fields from the n-th on, of which each 16-bit word has four.
QUANTMILL_INLINE I triples(const Byte* words, int n) {
  const I places =
      vector_of<I, std::int32_t>([&](int k) { return (n + k) % 8 / 4 * 16 + k % 4 * 3; });
  return shift_right_each(splat(read<std::int32_t>(&words[std::size_t{4} * (n / 8)])), places) &
         splat(7);
}

/// `Format` says where things lie. d(block) gives that, and for kFew items from the one named,
/// entries(block, group), scales(block, sub), and shifts(block, n) in the sign bits.
template <class Format, DType Type, int Sub, int Group, int... Halves>
struct Iq1 : BlockFormat<Type, Sub, Halves...> {
  using Codes = ShiftedGridCodes<Group>;
  using SubScales = Odd<7>;
  static constexpr auto kSearch = &EffortRow::ternary;
  static constexpr Starts kStarts = {Starts::kBulk, 0.75F, 1.33F, 1, 0.1F};
  static constexpr Starts kBlockStarts = {Starts::kPeak, 10.0F, 18.0F};

  struct Parts {
    Unpacked<float, 256 / Sub> steps;
    Unpacked<float, 256 / Group> shifts;
    TernaryGrid::Places places;
  };

  static Parts unpack(const Byte* block) {
    const F d = splat_half(Format::d(block));
    return {[&](int j) { return d * to_float((Format::scales(block, j) << 1) | splat(1)); },
            [&](int n) { return times_sign(splat(0.125F), from_bits(Format::shifts(block, n))); },
            [&](int group) { return TernaryGrid::place_of(Format::entries(block, group)); }};
  }

  static void decode(const Byte* /*block*/, const Parts& parts, float* out) {
    store_scaled(out, parts.steps, [&](int i) {
      F shift = splat(parts.shifts(i / Group));
      if constexpr (Group < kLanes) {
        const M later = vector_of<F, float>([](int k) { return k / Group; }) > zero();
        shift = select(later, splat(parts.shifts(i / Group + 1)), shift);
      }
      return TernaryGrid::levels_at(i, parts.places) + shift;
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
  static I entries(const Byte* block, int group) {
    return Fields<2, 8>::load<kFew>(block, group) | triples(block + 34, group) << 8;
  }
  static I shifts(const Byte* block, int j) { return few_u16(&block[34 + 2 * j]) << 16; }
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
  using High = Fields<32, 4>;

  static int word(const Byte* block, int k) { return read<std::uint16_t>(&block[48 + 2 * k]); }
  static std::uint16_t d(const Byte* block) {
    int half = 0;
    for (int k = 0; k < 4; ++k) half |= word(block, k) >> 12 << 4 * k;
    return half;
  }
  static I entries(const Byte* block, int group) {
    const I high = High::load_unmasked<kFew>(block, group) & splat(7);
    return Fields<0, 8>::load<kFew>(block, group) | high << 8;
  }
  static I shifts(const Byte* block, int group) {
    return High::load_unmasked<kFew>(block, group) << 28;
  }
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
