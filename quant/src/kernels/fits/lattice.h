// Finds out whether values are evenly spaced, as quantization-aware training or an earlier
// quantization leaves them, even if they have since been rounded to 16 bits.
//
// The least distance of a value from the origin is a whole number of steps, and so few steps that
// all can be tried. Three more small distances tell whether a try is worth a pass over the values.
#pragma once

#include "kernels/fits/scale.h"
#include "kernels/tile.h"

namespace quantmill::QUANTMILL_TARGET {

/// Values that are low + step × a whole number from 0 to `span`. Without a base they are step × a
/// whole number from −span to span.
struct Lattice {
  F step;
  F low;
  F span;
  F slack;  ///< How far a value may move without any loss worth a further search.
  M found;
};

/// Rounding to BF16 moves a value by at most this share of it.
inline constexpr float kBf16Noise = 0x1p-8F;
/// The slack as a share of the largest value, where values fit to a float's precision and where
/// not.
inline constexpr float kExactSlack = 0x1p-20F;
inline constexpr float kRoundedSlack = 0x1p-10F;

QUANTMILL_INLINE F nearest_whole(F value) { return (value + splat(kRounder)) - splat(kRounder); }

/// Positive if `size` × `per_step` is further from a whole number than `size` × `allowed`.
QUANTMILL_INLINE F off_lattice(F size, F per_step, F allowed) {
  const F back = splat(kRounder) - fma(size, per_step, splat(kRounder));
  return fma(size, negated(allowed), abs(fma(size, per_step, back)));
}

/// The search in `Count` values, for a lattice that reaches at most `Reach` steps.
template <int Reach, int Count, bool HasBase>
class LatticeSearch {
 public:
  /// `largest` is the largest magnitude. Only the `wanted` lanes are searched.
  QUANTMILL_INLINE static Lattice run(const F* x, F largest, M wanted) {
    const F origin = origin_of(x);
    I least[4];
    QUANTMILL_UNROLL
    for (int k = 0; k < 4; ++k) {
      least[k] = least_distance(x + std::ptrdiff_t{k} * (Count / 4), origin);
      if (Reach <= 2 && !HasBase && k == 0) {
        wanted = wanted & ~(from_bits(least[0]) * splat(kMostSteps) < largest);
        if (!any(wanted)) return {zero(), zero(), zero(), zero(), wanted};
      }
    }
    const I pairs[2] = {min(least[0], least[1]), min(least[2], least[3])};
    const F gap = distance_or_zero(min(pairs[0], pairs[1]));
    const F others[3] = {distance_or_zero(max(least[0], least[1])),
                         distance_or_zero(max(least[2], least[3])),
                         distance_or_zero(max(pairs[0], pairs[1]))};

    // Values that are all the same lie on a lattice through zero.
    Lattice best = {abs(origin), min(origin, zero()) + zero(),
                    select(origin == zero(), zero(), splat(1.0F)), largest * splat(kExactSlack),
                    wanted & (gap == zero())};
    const F extent = HasBase ? max(largest - abs(origin), gap) : largest;
    const F room = gap * splat(kMostSteps);
    M open = wanted & (gap > splat(0x1p-25F)) & (extent <= room);
    if (!any(open)) return best;

    const F per_gap = divide(splat(1.0F), select(open, gap, splat(1.0F)));
    const F noise = fma(abs(origin) * per_gap, splat(4 * kBf16Noise), splat(2 * kBf16Noise));
    F steps = splat(1.0F);
    do {
      const F per_step = per_gap * steps;
      const F allowed = per_step * noise;
      const F off = max(
          max(off_lattice(others[0], per_step, allowed), off_lattice(others[1], per_step, allowed)),
          off_lattice(others[2], per_step, allowed));
      const M likely = open & (off <= zero());
      if (any(likely)) open = open & ~try_step(x, origin, steps, per_step, allowed, likely, best);
      steps += splat(1.0F);
      open = open & (extent * steps <= room);
    } while (any(open));
    return best;
  }

 private:
  using Codes = Uniform<-Reach, Reach>;
  static constexpr float kMostSteps = Reach * (1 + 3 * kBf16Noise);

  /// A point of the lattice, which rounding has moved little: zero, or else the negative value
  /// nearest to it, or else the least value.
  QUANTMILL_INLINE static F origin_of(const F* x) {
    if constexpr (!HasBase) return zero();
    I least[2] = {bits(x[0]), bits(x[1])};
    QUANTMILL_UNROLL
    for (int i = 2; i < Count; ++i) least[i % 2] = min(least[i % 2], bits(x[i]));
    return from_bits(min(least[0], least[1]));
  }

  /// The bits, less one, of the least distance other than zero in a quarter of the values. Taking
  /// one away turns zero into the largest pattern, a NaN.
  QUANTMILL_INLINE static I least_distance(const F* x, F origin) {
    const auto pattern = [&](int i) {
      return (bits(HasBase ? x[i] - origin : x[i]) - splat(1)) & splat(INT32_MAX);
    };
    I least = pattern(0);
    QUANTMILL_UNROLL
    for (int i = 1; i < Count / 4; ++i) least = min(least, pattern(i));
    return least;
  }

  QUANTMILL_INLINE static F distance_or_zero(I pattern) {
    return select(from_bits(pattern) >= zero(), from_bits(pattern), zero());
  }

  /// Fits the step, and puts it into `best` if it suits every value. The least distance is `steps`
  /// long. Returns the lanes that need no further search.
  __attribute__((noinline)) static M try_step(const F* x, F origin, F steps, F per_step, F allowed,
                                              M likely, Lattice& best) {
    F moved[Count];
    F off = zero();
    for (int i = 0; i < Count; ++i) {
      moved[i] = x[i] - origin;
      off = max(off, off_lattice(abs(moved[i]), per_step, allowed));
    }
    likely = likely & (off <= zero());
    if (!any(likely)) return likely;

    // Small values count most, since rounding has moved them least and their levels are certain.
    F w[Count];
    I digits = splat(0);
    for (int i = 0; i < Count; ++i) {
      const F noise = fma(abs(x[i]) + abs(origin), per_step, splat(1.0F));
      w[i] = divide(splat(1.0F), noise * noise);
      digits |= bits(x[i]);
    }
    F step = zero();
    for (int round = 0; round < (Reach > 32 ? 3 : 1); ++round) {
      step = step_sums<Codes, Count>({moved, w}, per_step).fit().step;
      per_step = inverse(step);
    }

    F worst = zero();
    for_each_level<Codes, Count>({moved, w}, per_step, zero(), [&](int i, F level, int /*chain*/) {
      const F miss = abs(fma(level, negated(step), moved[i]));
      worst = max(worst, miss);
      likely = likely & (miss <= (abs(x[i]) + abs(origin)) * splat(1.5F * kBf16Noise));
    });
    const Range range = range_of<Count>(x);
    const F largest = abs(range.peak());
    const F lowest = nearest_whole((range.low - origin) * per_step);
    const F span = HasBase ? nearest_whole((range.high - origin) * per_step) - lowest
                           : nearest_whole(largest * per_step);
    // Far from zero, rounding would excuse any values.
    if constexpr (HasBase) likely = likely & (worst < step * splat(0.3F));
    likely = likely & (span <= splat(float{Reach}));

    const M exact = worst <= largest * splat(kExactSlack);
    const M taken = likely & (exact | ~best.found);
    best = {select(taken, step, best.step), select(taken, fma(lowest, step, origin), best.low),
            select(taken, span, best.span),
            select(taken, largest * select(exact, splat(kExactSlack), splat(kRoundedSlack)),
                   best.slack),
            best.found | likely};
    const M has_16_bits = to_float(digits & splat(0x1FFF)) == zero();
    // A few large levels also fit a wrong lattice roughly, so an exact one may yet follow.
    return likely & (exact | (has_16_bits & (span > steps * splat(2.5F))));
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
