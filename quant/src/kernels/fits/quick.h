// Short searches for blocks of 32 values without importance, in 16-bit integers. The values are
// first scaled to one range, so a start is the same in every block and needs no division.
#pragma once

#include "kernels/fits/offset.h"
#include "kernels/paired_values.h"
#include "kernels/tile.h"

namespace quantmill::QUANTMILL_TARGET {

/// What a block's range, or its largest magnitude, is scaled to. Sixteen of these fit 16 bits.
inline constexpr int kQuickSpan = 2000;

/// Where a block's values lie.
struct Extent {
  F largest;  ///< As largest_magnitude() gives it. The others need it to be finite.
  F origin;   ///< The least value, or without a base zero.
  F width;    ///< From there to the greatest value, or without a base to the peak.
};

template <int Count, bool HasBase>
QUANTMILL_INLINE Extent extent_of(const F* x) {
  // As signed integers, the patterns run from −0 to −NaN and then from +0 to +NaN. As unsigned ones
  // the halves change places. So two maximums find both ends, and any NaN.
  using Words = std::uint32_t __attribute__((vector_size(sizeof(I))));
  I greatest = bits(x[0]);
  I least = greatest;
  auto last = as<Words>(greatest);
  QUANTMILL_UNROLL
  for (int i = 1; i < Count; ++i) {
    const auto pattern = as<Words>(x[i]);
    greatest = max(greatest, as<I>(pattern));
    if constexpr (HasBase) least = min(least, as<I>(pattern));
    last = last > pattern ? last : pattern;
  }
  const I size = max(greatest, as<I>(last) & splat(INT32_MAX));
  Extent extent = {from_bits(min(size, splat(0x7F800000))), zero(), zero()};
  if constexpr (HasBase) {
    // The least pattern is the other end of values that have one sign.
    extent.origin = min(as<F>(last), from_bits(least)) + zero();
    extent.width = (max(from_bits(greatest), from_bits(least)) + zero()) - extent.origin;
  } else {
    extent.width = select(from_bits(greatest) > abs(as<F>(last)), from_bits(greatest), as<F>(last));
  }
  return extent;
}

/// A start: level = (value − origin) × slope / 2^15, rounded. Each is there twice, for a lane.
struct QuickStart {
  std::int32_t slope;
  std::int32_t origin;

  /// Puts the peak at this level.
  static constexpr QuickStart with_peak_at(double level) {
    return {twice(level * 0x1p15 / kQuickSpan), 0};
  }

  /// Puts the least value at level `low` and the greatest at `high`. Both round to levels that
  /// exist.
  static constexpr QuickStart between(double low, double high) {
    return {twice((high - low) * 0x1p15 / kQuickSpan), twice(-low / (high - low) * kQuickSpan)};
  }

 private:
  static constexpr std::int32_t twice(double value) {
    const int nearest = static_cast<int>(value + (value < 0 ? -0.5 : 0.5));
    return nearest * 0x10000 + (nearest & 0xFFFF);
  }
};

template <class Format>
inline constexpr int kQuickStartCount = sizeof Format::kQuickStarts / sizeof(QuickStart);

/// For a format with one binary16 scale. The stages are measure(), whose `factor` scales the
/// extent to kQuickSpan, judge() and store().
template <class Format>
class QuickScaleFit {
 public:
  QUANTMILL_INLINE void measure(const F* x, const Extent& /*extent*/, F factor) {
    using Codes = typename Format::Codes;
    const PairedValues<Format::kValues> values([&](int i) QUANTMILL_INLINED { return x[i]; },
                                               factor);
    [[maybe_unused]] Pairs w[kPairs];
    if constexpr (Format::kFavoursLargeValues) weigh(values.at, w);
    const Pairs low = settled(splat_pairs(-Codes::kReach));
    const Pairs high = settled(splat_pairs(Codes::kHigh));
#pragma GCC unroll 1
    for (int k = 0; k < kStarts; ++k) {
      const auto slope = as<Pairs>(splat(Format::kQuickStarts[k].slope));
      I along = splat(0);
      I stiffness = splat(0);
      QUANTMILL_UNROLL
      for (int n = 0; n < kPairs; ++n) {
        const Pairs level = clamp_pairs(times_fraction(values.at[n], slope), low, high);
        Pairs weighted = level;
        if constexpr (Format::kFavoursLargeValues) weighted *= w[n];
        along = settled_sum(along, dot_pairs(weighted, values.at[n]));
        stiffness = settled_sum(stiffness, dot_pairs(weighted, level));
      }
      sums_[k] = {to_float(along), to_float(stiffness)};
    }
  }

  QUANTMILL_INLINE void judge() {
    StepFit best = sums_[0].fit();
    QUANTMILL_UNROLL
    for (int k = 1; k < kStarts; ++k) best.keep_better(sums_[k].fit());
    step_ = best.step;
  }

  QUANTMILL_INLINE void store(const Extent& extent, Scales<1>& out) const {
    out.d = storable_scale(step_ * (extent.width * splat(1.0F / kQuickSpan)));
    out.scale[0] = splat(1.0F);
  }

 private:
  static constexpr int kPairs = Format::kValues / 2;
  static constexpr int kStarts = kQuickStartCount<Format>;

  /// As weights_from_magnitude(), times 256. They stay below 2^12, so their products with four-bit
  /// levels fit.
  QUANTMILL_INLINE static void weigh(const Pairs* values, Pairs* w) {
    static_assert(Format::Codes::kReach <= 8);
    I squares = splat(0);
    QUANTMILL_UNROLL
    for (int n = 0; n < kPairs; ++n)
      squares = settled_sum(squares, dot_pairs(values[n], values[n]));
    const Pairs factor = doubled(divide(splat(kLargeValueShare * Format::kValues * 256 * 0x1p24F),
                                        max(to_float(squares), splat(1.0F))));
    QUANTMILL_UNROLL
    for (int n = 0; n < kPairs; ++n) {
      const Pairs wide = values[n] * 8;
      w[n] = times_fraction(times_fraction(wide, wide), factor) + 256;
    }
  }

  StepSums sums_[kStarts];
  F step_;
};

/// The same for a binary16 step and a binary16 base.
template <class Format>
class QuickLineFit {
 public:
  QUANTMILL_INLINE void measure(const F* x, const Extent& extent, F factor) {
    const PairedValues<Format::kValues> values(
        [&](int i) QUANTMILL_INLINED { return x[i] - extent.origin; }, factor);
    Pairs value_sums = {};
    QUANTMILL_UNROLL
    for (const Pairs pair : values.at) value_sums += pair;
    mean_ = total(value_sums) * splat(kShare);
#pragma GCC unroll 1
    for (int k = 0; k < kStarts; ++k) {
      const auto slope = as<Pairs>(splat(Format::kQuickStarts[k].slope));
      const auto origin = as<Pairs>(splat(Format::kQuickStarts[k].origin));
      Pairs levels = {};
      I along = splat(0);
      I squares = splat(0);
      QUANTMILL_UNROLL
      for (const Pairs pair : values.at) {
        const Pairs level = times_fraction(pair - origin, slope);
        levels = settled(levels + level);
        along = settled_sum(along, dot_pairs(level, pair));
        squares = settled_sum(squares, dot_pairs(level, level));
      }
      sums_[k] = {total(levels), to_float(squares), to_float(along)};
    }
  }

  QUANTMILL_INLINE void judge() {
    F most = zero();
    QUANTMILL_UNROLL
    for (int k = 0; k < kStarts; ++k) {
      const auto [levels, squares, along] = sums_[k];
      const F middle = levels * splat(kShare);
      const StepFit fit =
          StepSums{fma(negated(levels), mean_, along), fma(negated(levels), middle, squares)}.fit();
      step_ = k == 0 ? fit.step : select(fit.gain > most, fit.step, step_);
      mean_level_ = k == 0 ? middle : select(fit.gain > most, middle, mean_level_);
      most = k == 0 ? fit.gain : max(fit.gain, most);
    }
  }

  QUANTMILL_INLINE void store(const Extent& extent, Scales<1>& out) const {
    const F unit = extent.width * splat(1.0F / kQuickSpan);
    out.d = storable_scale(step_ * unit);
    out.m = nearest_half(fma(negated(out.d), mean_level_, fma(mean_, unit, extent.origin)));
    out.scale[0] = out.offset[0] = splat(1.0F);
  }

 private:
  static constexpr float kShare = 1.0F / Format::kValues;
  static constexpr int kStarts = kQuickStartCount<Format>;

  QUANTMILL_INLINE static F total(Pairs sums) { return to_float(dot_pairs(sums, splat_pairs(1))); }

  LineSums sums_[kStarts];
  F mean_;
  F step_;
  F mean_level_;
};

}  // namespace quantmill::QUANTMILL_TARGET
