// The sets of levels that scalar codes stand for.
//
// A set of codes has kGroup, the number of values that are chosen together, and
//   nearest(x, w, per_step, levels)
// which gives the levels that bring levels / per_step nearest to x under the weights w. If the
// levels are whole numbers, kReach is their largest magnitude. A codebook's set also has
//   nearest<Count>(...)               the same for several groups,
// and a Shortlist<Count> of the entries for a sub-block (fits/codebook.h), with
//   search(in, per_steps, count)      which finds them at these steps,
//   kIsExact                          whether each search alone finds the best at its step,
//   add_sums(in, count)               which then works out the StepSums of each,
//   choose(contest)                   which picks one for each group and gives their `sums`, and
//   put_levels(chosen, x)             which replaces the values by those levels.
#pragma once

#include "kernels/layout.h"

namespace quantmill::QUANTMILL_TARGET {

/// The integers from Low to High.
template <int Low, int High>
struct Uniform {
  static constexpr int kGroup = 1;
  static constexpr int kHigh = High;
  static constexpr int kReach = High > -Low ? High : -Low;
  static constexpr float kSpacing = 1;

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    *levels = round_within(*x, per_step, 0, Low, High);
  }

  /// The level's number, counted from the lowest, with anything above its low 16 bits.
  QUANTMILL_INLINE static I code(F level) { return bits(level + splat(kRounder - Low)); }

  /// The numbers of four levels, one in each byte.
  QUANTMILL_INLINE static I four_codes(const F* levels) {
    const auto two = [&](int k) {
      return bits(exact_fma(levels[k + 1], splat(256.0F), levels[k]) + splat(kRounder - 257 * Low));
    };
    return (two(0) & splat(0xFFFF)) | two(2) << 16;
  }

  /// The `rank`-th nearest level to t.
  QUANTMILL_INLINE static F near(F t, int rank) {
    const F first = round_within(t, splat(1.0F), 0, Low, High);
    if (rank == 0) return first;
    const int away = rank % 2 == 1 ? (rank + 1) / 2 : -rank / 2;
    const F toward = select(t < first, splat(-1.0F), splat(1.0F));
    return round_within(fma(toward, splat_small(away), first), splat(1.0F), 0, Low, High);
  }
};

/// 2·code + 1, for codes from 0 to High.
template <int High>
struct Odd {
  static constexpr int kGroup = 1;
  static constexpr float kSpacing = 2;

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    *levels = near(*x * per_step, 0);
  }

  QUANTMILL_INLINE static I code(F level) { return to_int(level) >> 1; }

  QUANTMILL_INLINE static F near(F t, int rank) {
    const F code = Uniform<0, High>::near(fma(t, splat(0.5F), splat(-0.5F)), rank);
    return fma(code, splat(2.0F), splat(1.0F));
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
