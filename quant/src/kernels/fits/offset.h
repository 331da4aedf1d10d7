// The search of the formats whose values are step × level + base, with levels from 0 up.
#pragma once

#include "kernels/fits/scale.h"

namespace quantmill::QUANTMILL_TARGET {

/// Where a search starts: each end of the values' range moves in by `from` to `to` steps.
struct Insets {
  float from;
  float to;
};

struct Line {
  F step;
  F base;
};

struct LineFit {
  F step;
  F base;
  F gain;        ///< The weighted variance's sum, less the error.
  F mean_level;  ///< When the step grows by e, the best base falls by mean_level·e,
  F stiffness;   ///< and the error grows by stiffness·e².
  F weight;      ///< Σ w: a base that is off by e adds weight·e².
};

/// A line to choose codes for. Its base is counted from the values' mean.
struct LineTry {
  F step;
  F per_step;
  F base;
};

/// Σ w·level, Σ w·level² and Σ w·level·x.
struct LineSums {
  F wl;
  F wll;
  F wlx;
};

/// One sub-block, moved so that its weighted mean is zero. That keeps the sums from cancelling.
template <class Codes, int Count>
class CentredValues {
 public:
  /// Bases above `ceiling` cannot be stored.
  CentredValues(Values in, F ceiling) : w_(in.w), ceiling_(ceiling) {
    F w[2] = {zero(), zero()};
    F wx[2] = {zero(), zero()};
    QUANTMILL_UNROLL
    for (int i = 0; i < Count; ++i) {
      w[i % 2] += in.w[i];
      wx[i % 2] = fma(in.w[i], in.x[i], wx[i % 2]);
    }
    weight_ = w[0] + w[1];
    per_weight_ = divide(splat(1.0F), weight_);
    mean_ = (wx[0] + wx[1]) * per_weight_;
    QUANTMILL_UNROLL
    for (int i = 0; i < Count; ++i) x_[i] = in.x[i] - mean_;
  }

  QUANTMILL_INLINE LineTry prepare(F step, F base) const {
    return {step, search_inverse(step), base - mean_};
  }

  template <class Weigh>
  QUANTMILL_INLINE LineSums choose_codes(const LineTry& line, const Weigh& weigh) const {
    F wl_sum[2] = {zero(), zero()};
    F wll_sum[2] = {zero(), zero()};
    F wlx_sum[2] = {zero(), zero()};
    const auto add = [&](int i, F level, int chain) QUANTMILL_INLINED {
      const F wl = weigh(i, level);
      wl_sum[chain] += wl;
      wll_sum[chain] = fma(wl, level, wll_sum[chain]);
      wlx_sum[chain] = fma(wl, x_[i], wlx_sum[chain]);
    };
    for_each_level<Codes, Count, true>({x_, w_}, line.per_step, line.base, add);
    return {wl_sum[0] + wl_sum[1], wll_sum[0] + wll_sum[1], wlx_sum[0] + wlx_sum[1]};
  }

  /// The least-squares line through the codes that were chosen at `step`.
  QUANTMILL_INLINE LineFit fit(F step, const LineSums& sums) const {
    const auto [wl, wll, wlx] = sums;
    const F mean_level = wl * per_weight_;
    const F spread = fma(negated(wl), mean_level, wll);
    // With nearly all the weight on one level, the slope would be rounding noise.
    const M sloped = spread > wll * splat(0x1p-17F);
    const F stiffness = max(spread, splat(0x1p-100F));
    const F slope = select(sloped, divide(max(wlx, zero()), stiffness), step) + zero();
    LineFit fit = {
        slope, fma(negated(slope), mean_level, mean_), slope * wlx, mean_level, stiffness, weight_};
    const M too_high = fit.base > ceiling_;
    if (any(too_high)) {
      const F along = fma(mean_, wl, wlx);
      const F pinned = along * inverse(wll);
      fit.step = select(too_high, pinned, fit.step);
      fit.base = select(too_high, zero(), fit.base);
      fit.gain = select(too_high, fma(pinned, along, negated(weight_) * mean_ * mean_), fit.gain);
    }
    return fit;
  }

 private:
  F x_[Count];
  const F* w_;
  F ceiling_;
  F weight_;
  F per_weight_;
  F mean_;
};

/// Points that cover the unit square evenly however many are taken: multiples of the inverse powers
/// of the plastic number, modulo 1. A second search goes on where the first one ended.
inline constexpr Table<4 * kMostStarts> kSpread([](int i) {
  const int point = i / 2;
  const double sum = 0.5 + point * (i % 2 == 0 ? 0.7548776662466927 : 0.5698402909980532);
  return sum - static_cast<int>(sum);
});

/// The best free step and base for one sub-block. The ceiling is 0 or huge. `earlier` is the result
/// of a search as long on nearly the same values. It is then tried too, and the starts are new.
template <class Format>
LineFit fit_line(Values in, Range range, F ceiling, const Search& search,
                 const Line* earlier = nullptr) {
  using Codes = typename Format::Codes;
  const CentredValues<Codes, Format::kSub> values(in, ceiling);
  const F low = min(range.low, ceiling) + zero();
  const F plain_step = (range.high - low) * splat(1.0F / Codes::kHigh);
  const auto inset = [&](int i) {
    if (search.picked != nullptr) return search.picked[i];
    return Format::kInsets.from + (Format::kInsets.to - Format::kInsets.from) * kSpread.at[i];
  };
  LineFit best = {zero(), zero(), splat(-0x1p127F), zero(), zero(), zero()};
  const int starts = search.starts + (earlier == nullptr ? 0 : 1);
  const auto prepare = [&](int j) {
    if (j >= starts) return values.prepare(best.step, best.base);
    if (earlier != nullptr) {
      if (j == search.starts) return values.prepare(earlier->step, earlier->base);
      j += search.starts;
    }
    const float below = inset(2 * j);
    return values.prepare(
        plain_step * splat(1 - (below + inset(2 * j + 1)) * (1.0F / Codes::kHigh)),
        fma(plain_step, splat(below), low));
  };
  const auto judge = [&](const LineTry& line, const LineSums& sums) {
    const LineFit fit = values.fit(line.step, sums);
    const M better = fit.gain > best.gain;
    best = {select(better, fit.step, best.step),
            select(better, fit.base, best.base),
            select(better, fit.gain, best.gain),
            select(better, fit.mean_level, best.mean_level),
            select(better, fit.stiffness, best.stiffness),
            fit.weight};
  };
  const auto pass = [&](const LineTry* lines, int count, LineSums* sums) QUANTMILL_INLINED {
    with_weights(in.w, search.even, [&](const auto& weigh) QUANTMILL_INLINED {
      for (int k = 0; k < count; ++k) sums[k] = values.choose_codes(lines[k], weigh);
    });
  };
  run_rounds<LineSums>(starts, search.refits, prepare, pass, judge);
  return best;
}

inline constexpr float kNoCeiling = 0x1p100F;

/// For a format with a binary16 step and a binary16 base.
template <class Format>
void fit_one_line(Values in, const Search& search, Scales<1>& out) {
  const LineFit fit = fit_line<Format>(in, range_of<Format::kSub>(in.x), splat(kNoCeiling), search);
  out.d = storable_scale(fit.step);
  out.m = nearest_half(fma(fit.step - out.d, fit.mean_level, fit.base));
  out.scale[0] = out.offset[0] = splat(1.0F);
}

/// The `rank`-th likeliest stored scale and offset for a fitted line, as multiples of d and m.
template <class Format>
QUANTMILL_INLINE Line stored_line(const LineFit& fit, F d, F per_d, F per_m, int rank) {
  // How far from the nearest the scale and the offset are.
  static constexpr int kRanks[kMostTries][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 0}, {0, 2},
                                                {2, 1}, {1, 2}, {2, 2}, {3, 0}, {4, 0}, {3, 1},
                                                {4, 1}, {5, 0}, {6, 0}, {0, 3}};
  const F scale = Format::SubScales::near(fit.step * per_d, kRanks[rank][0]);
  const F base = fma(fit.step - d * scale, fit.mean_level, fit.base);
  return {scale, Format::SubScales::near(base * per_m, kRanks[rank][1])};
}

/// The stored scales and offsets, given the sub-blocks' fitted lines and the block's d and m.
template <class Format, int Subs>
void choose_sub_lines(Values in, const LineFit* fits, const Search& search, Scales<Subs>& out) {
  const F per_d = inverse(out.d);
  const F per_m = inverse(out.m);
  F least[Subs];
  for (int k = 0; k < search.tries; ++k) {
    // As in run_rounds(), the slow steps of all sub-blocks come first.
    Line tried[Subs];
    for (int j = 0; j < Subs; ++j) tried[j] = stored_line<Format>(fits[j], out.d, per_d, per_m, k);
    for (int j = 0; j < Subs; ++j) {
      const auto [scale, offset] = tried[j];
      const F error = search.tries == 1 ? zero()
                                        : error_at<typename Format::Codes, Format::kSub, true>(
                                              in + j * Format::kSub, out.d * scale, out.m * offset);
      out.scale[j] = k == 0 ? scale : select(error < least[j], scale, out.scale[j]);
      out.offset[j] = k == 0 ? offset : select(error < least[j], offset, out.offset[j]);
      least[j] = k == 0 ? error : min(error, least[j]);
    }
  }
}

/// For a format whose steps are d × one of SubScales, and whose bases are m × another.
template <class Format, int Subs>
void fit_sub_lines(Values in, const Search& search, Scales<Subs>& out) {
  using SubScales = typename Format::SubScales;
  Range ranges[Subs];
  F lowest = splat(kNoCeiling);
  for (int j = 0; j < Subs; ++j) {
    ranges[j] = range_of<Format::kSub>(in.x + j * Format::kSub);
    lowest = min(lowest, ranges[j].low);
  }
  // All bases have the sign of m, which is negative unless every value is positive.
  const F ceiling = select(lowest > zero(), splat(kNoCeiling), zero());

  LineFit fits[Subs];
  F targets[Subs];
  F weights[Subs];
  for (int j = 0; j < Subs; ++j) {
    fits[j] = fit_line<Format>(in + j * Format::kSub, ranges[j], ceiling, search);
    targets[j] = fits[j].step;
    weights[j] = fits[j].stiffness;
  }
  out.d =
      fit_block_scale<SubScales, Subs>(targets, weights, Format::kBlockStarts, search.block_starts);
  const F per_d = inverse(out.d);
  for (int j = 0; j < Subs; ++j) {
    const F step = out.d * SubScales::near(fits[j].step * per_d, 0);
    targets[j] = min(fma(fits[j].step - step, fits[j].mean_level, fits[j].base), ceiling) + zero();
    weights[j] = fits[j].weight;
  }
  out.m =
      fit_block_scale<SubScales, Subs>(targets, weights, Format::kBlockStarts, search.block_starts);
  choose_sub_lines<Format, Subs>(in, fits, search, out);
}

}  // namespace quantmill::QUANTMILL_TARGET
