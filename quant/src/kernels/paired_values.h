// Values as 16-bit integers, two in each lane, which halves the work of trying a scale on them.
#pragma once

#include "kernels/block.h"
#include "simd/pairs.h"

namespace quantmill::QUANTMILL_TARGET {

/// at[n] has the integers nearest to value(2·n) × `factor` and value(2·n + 1) × `factor`.
template <int Count>
struct PairedValues {
  Pairs at[Count / 2];

  template <class Value>
  QUANTMILL_INLINE PairedValues(const Value& value, F factor) {
    const auto rounded = [&](int i) QUANTMILL_INLINED {
      return bits(fma(value(i), factor, splat(kRounder)));
    };
    QUANTMILL_UNROLL
    for (int i = 0; i < Count; i += 2) at[i / 2] = pair_of(rounded(i), rounded(i + 1));
  }
};

/// The integer nearest to `value`, within what times_fraction() takes, twice in each lane.
QUANTMILL_INLINE Pairs doubled(F value) {
  const I rounded = bits(min(max(value, splat(-32767.0F)), splat(32767.0F)) + splat(kRounder));
  return pair_of(rounded, rounded);
}

}  // namespace quantmill::QUANTMILL_TARGET
