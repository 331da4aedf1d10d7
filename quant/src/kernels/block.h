// What encoders work on. Each lane holds a block of its own, so an encoder reads like scalar code
// for one block, needs no sum across lanes, and gives the same bytes at every vector width.
#pragma once

#include "kernel_set.h"
#include "kernels/codes.h"

namespace quantmill::QUANTMILL_TARGET {

inline constexpr float kLargestHalf = 65504;

/// Consecutive values, and how much an error counts in each. Weights are positive.
struct Values {
  const F* x;
  const F* w;

  Values operator+(int count) const { return {x + count, w + count}; }
};

/// Calls body(weigh), where weigh(i, value) is w[i] × value. `even` says that every weight is 1.
template <class Body>
QUANTMILL_INLINE void with_weights(const F* w, bool even, const Body& body) {
  if (even) {
    body([](int /*i*/, F value) QUANTMILL_INLINED { return value; });
  } else {
    body([w](int i, F value) QUANTMILL_INLINED { return w[i] * value; });
  }
}

/// In every format, a value of sub-block j is step(j) × level + base(j).
template <int Subs>
struct Scales {
  F d = zero();
  F m = zero();
  F scale[Subs];
  F offset[Subs];

  F step(int j) const { return d * scale[j]; }
  F base(int j) const { return m * offset[j]; }
};

/// The value of the nearest binary16 number. Zero is positive.
QUANTMILL_INLINE F nearest_half(F value) {
  return through_half(min(max(value, splat(-kLargestHalf)), splat(kLargestHalf))) + zero();
}

/// A binary16 scale near `value`. Subnormals are coarse, so they round away from zero: a scale that
/// is too large loses some precision, but one that is too small clips.
QUANTMILL_INLINE F storable_scale(F value) {
  const F size = abs(value);
  const F raised = max(size + splat(0.49F * 0x1p-24F), splat(0x1p-24F));
  const M subnormal = (size < splat(0x1p-14F)) & (size > zero());
  return nearest_half(select(subnormal, times_sign(raised, value), value));
}

struct Range {
  F low;
  F high;

  /// The end with the larger magnitude, with its sign.
  F peak() const { return select(high > negated(low), high, low); }
};

template <int Count>
QUANTMILL_INLINE Range range_of(const F* x) {
  F low[2] = {x[0], x[1]};
  F high[2] = {x[0], x[1]};
  QUANTMILL_UNROLL
  for (int i = 2; i < Count; ++i) {
    low[i % 2] = min(low[i % 2], x[i]);
    high[i % 2] = max(high[i % 2], x[i]);
  }
  // Adding zero turns −0 into +0.
  return {min(low[0], low[1]) + zero(), max(high[0], high[1]) + zero()};
}

/// Calls visit(i, level, chain) with the nearest level of each of `Count` values less `base`. The
/// chain is 0 and 1 in turn: two partial sums hide the latency of an addition.
template <class Codes, int Count, bool HasBase = false, class Visit>
QUANTMILL_INLINE void for_each_level(Values in, F per_step, F base, const Visit& visit) {
  static_assert(Codes::kGroup == 1);
#pragma GCC unroll 4
  for (int first = 0; first < Count; first += 2) {
    F levels[2];
    QUANTMILL_UNROLL
    for (int k = 0; k < 2; ++k) {
      const F x = HasBase ? in.x[first + k] - base : in.x[first + k];
      Codes::nearest(&x, in.w + first + k, per_step, levels + k);
    }
    visit(first, levels[0], 0);
    visit(first + 1, levels[1], 1);
  }
}

/// Σ w·(x − y)² when the codes are chosen for this step and base.
template <class Codes, int Count, bool HasBase = false>
F error_at(Values in, F step, F base = zero()) {
  F sum[2] = {zero(), zero()};
  const F back = negated(step);
  for_each_level<Codes, Count, HasBase>(in, inverse(step), base, [&](int i, F level, int chain) {
    const F miss = fma(level, back, HasBase ? in.x[i] - base : in.x[i]);
    sum[chain] = fma(in.w[i] * miss, miss, sum[chain]);
  });
  return sum[0] + sum[1];
}

/// Of `count` candidates, the first whose step has the least error.
template <class Codes, int Count, class Candidate, class Step>
QUANTMILL_INLINE F best_of(Values in, int count, const Candidate& candidate, const Step& step) {
  F best = candidate(0);
  if (count == 1) return best;
  F least = error_at<Codes, Count>(in, step(best));
  for (int rank = 1; rank < count; ++rank) {
    const F other = candidate(rank);
    const F error = error_at<Codes, Count>(in, step(other));
    best = select(error < least, other, best);
    least = min(error, least);
  }
  return best;
}

}  // namespace quantmill::QUANTMILL_TARGET
