// The scale search of the formats whose values are step × level.
#pragma once

#include "kernels/block.h"

namespace quantmill::QUANTMILL_TARGET {

/// Where a search starts: steps that put an anchor at levels spread evenly from `from` to `to`.
struct Starts {
  enum Anchor : std::uint8_t {
    kPeak,  ///< The value of the largest magnitude, with its sign.
    kBulk,  ///< Σ w·x² / Σ w·|x|, for so few levels that the largest values clip anyway.
  };
  Anchor anchor;
  float from;
  float to;
  /// For lopsided levels: every second start is multiplied by this, to try the other side.
  float mirror = 1;
  /// The share of the largest magnitude that is mixed into kBulk.
  float peak_share = 0;
  /// With kBulk, a level for values of nearly one magnitude, if a codebook needs a special one.
  float flat = 0;
};

struct StepFit {
  F step;
  F gain;       ///< Σ w·x² less the error.
  F stiffness;  ///< Σ w·level²: a step that is off by e adds stiffness·e² to the error.

  void keep_better(const StepFit& other) {
    const M better = other.gain > gain;
    step = select(better, other.step, step);
    gain = select(better, other.gain, gain);
    stiffness = select(better, other.stiffness, stiffness);
  }
};

/// Σ w·level·x and Σ w·level².
struct StepSums {
  F along;
  F stiffness;

  /// The least-squares step for those levels.
  QUANTMILL_INLINE StepFit fit() const {
    const F step = divide(along, max(stiffness, splat(0x1p-100F)));
    return {step, step * along, stiffness};
  }
};

QUANTMILL_INLINE StepSums operator+(const StepSums& a, const StepSums& b) {
  return {a.along + b.along, a.stiffness + b.stiffness};
}

QUANTMILL_INLINE StepSums either(M mask, const StepSums& yes, const StepSums& no) {
  return {select(mask, yes.along, no.along), select(mask, yes.stiffness, no.stiffness)};
}

/// The sums for `Count` values, given w·x and w. Value i has level(i).
template <int Count, class Level>
QUANTMILL_INLINE StepSums sums_of_levels(const F* wx, const F* w, const Level& level) {
  StepSums sums = {zero(), zero()};
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) {
    const F chosen = level(i);
    sums = {fma(wx[i], chosen, sums.along), fma(w[i] * chosen, chosen, sums.stiffness)};
  }
  return sums;
}

/// Chooses codes for one step.
template <class Codes, int Count, class Weigh>
QUANTMILL_INLINE StepSums step_sums(Values in, F per_step, const Weigh& weigh) {
  F wlx[2] = {zero(), zero()};
  F wll[2] = {zero(), zero()};
  for_each_level<Codes, Count>(in, per_step, zero(), [&](int i, F level, int chain) {
    const F wl = weigh(i, level);
    wlx[chain] = fma(wl, in.x[i], wlx[chain]);
    wll[chain] = fma(wl, level, wll[chain]);
  });
  return {wlx[0] + wlx[1], wll[0] + wll[1]};
}

template <class Codes, int Count>
QUANTMILL_INLINE StepSums step_sums(Values in, F per_step) {
  return step_sums<Codes, Count>(in, per_step, [&](int i, F value) { return in.w[i] * value; });
}

inline constexpr int kRoundsAtOnce = 8;

/// Runs a search's rounds: prepare(j) for round j, pass(tries, count, sums) over the values with
/// the results, and judge() on each try and its sums. The first and the last are chains of slow
/// steps, which overlap only if several rounds take each stage together. The refits, from round
/// `starts` on, each need the round before.
template <class Sums, class Prepare, class Pass, class Judge>
QUANTMILL_INLINE void run_rounds(int starts, int refits, const Prepare& prepare, const Pass& pass,
                                 const Judge& judge) {
  decltype(prepare(0)) tries[kRoundsAtOnce];
  Sums sums[kRoundsAtOnce];
  for (int first = 0, count = 0; first < starts + refits; first += count) {
    count = first >= starts ? 1 : starts - first < kRoundsAtOnce ? starts - first : kRoundsAtOnce;
    for (int k = 0; k < count; ++k) tries[k] = prepare(first + k);
    pass(tries, count, sums);
    for (int k = 0; k < count; ++k) judge(tries[k], sums[k]);
  }
}

template <int Count>
QUANTMILL_INLINE F bulk_of(Values in) {
  F sum[2] = {zero(), zero()};
  F squares[2] = {zero(), zero()};
  for (int i = 0; i < Count; i += 2) {
    QUANTMILL_UNROLL
    for (int chain = 0; chain < 2; ++chain) {
      const F size = abs(in.x[i + chain]);
      const F weighted = in.w[i + chain] * size;
      sum[chain] += weighted;
      squares[chain] = fma(weighted, size, squares[chain]);
    }
  }
  return (squares[0] + squares[1]) * inverse(sum[0] + sum[1]);
}

/// 1 / `size` for a search. Below 2^-60 nothing can be stored, and larger factors could overflow.
QUANTMILL_INLINE F search_inverse(F size) {
  return inverse(select(abs(size) < splat(0x1p-60F), zero(), size));
}

/// The steps from which a search of `Count` values starts.
template <int Count>
class FirstSteps {
 public:
  QUANTMILL_INLINE FirstSteps(Values in, const Starts& starts, int count)
      : starts_(starts),
        spacing_((starts.to - starts.from) / static_cast<float>(count)),
        is_flat_(zero() > zero()) {
    const F peak = range_of<Count>(in.x).peak();
    anchor_ = peak;
    if (starts.anchor == Starts::kBulk) {
      const F bulk = bulk_of<Count>(in);
      anchor_ = fma(abs(peak) - bulk, splat(starts.peak_share), bulk);
      is_flat_ = abs(peak) < bulk * splat(starts.flat == 0 ? 0 : 1.02F);
    }
    per_anchor_ = search_inverse(anchor_);
  }

  F anchor() const { return anchor_; }
  F per_anchor() const { return per_anchor_; }

  QUANTMILL_INLINE F inverse_of(int j) const {
    const float reach = starts_.from + spacing_ * (static_cast<float>(j) + 0.5F);
    const F per_step = per_anchor_ * splat(j % 2 == 1 ? reach * starts_.mirror : reach);
    return j == 0 ? select(is_flat_, per_anchor_ * splat(starts_.flat), per_step) : per_step;
  }

 private:
  const Starts& starts_;
  float spacing_;
  M is_flat_;
  F anchor_;
  F per_anchor_;
};

/// Works out the sums of some values at several steps.
template <class Codes, int Count>
struct ExactTries {
  Values in;
  bool even;

  QUANTMILL_INLINE void run(const F* per_steps, int count, StepSums* sums) const {
    with_weights(in.w, even, [&](const auto& weigh) QUANTMILL_INLINED {
      for (int k = 0; k < count; ++k) sums[k] = step_sums<Codes, Count>(in, per_steps[k], weigh);
    });
  }
};

/// A set of codes may have RoughTries, which are faster and nearly always find the right levels.
template <class Codes, int Count>
QUANTMILL_INLINE auto tries_of(Values in, bool even, const FirstSteps<Count>& first_steps) {
  if constexpr (requires { typename Codes::RoughTries; }) {
    return typename Codes::RoughTries(in, first_steps);
  } else {
    return ExactTries<Codes, Count>{in, even};
  }
}

/// The best free step for `Count` values. `earlier` is a further step to start from.
template <class Codes, int Count>
StepFit fit_step(Values in, const Starts& starts, const Search& search,
                 const F* earlier = nullptr) {
  const FirstSteps<Count> first_steps(in, starts, search.starts);
  const int first_refit = search.starts + (earlier == nullptr ? 0 : 1);
  StepFit best = {zero(), splat(-1.0F), zero()};
  const auto prepare = [&](int j) {
    if (j >= search.starts) return search_inverse(j < first_refit ? *earlier : best.step);
    if (search.picked != nullptr) return first_steps.per_anchor() * splat(search.picked[j]);
    return first_steps.inverse_of(j);
  };
  const auto tries = tries_of<Codes, Count>(in, search.even, first_steps);
  const auto pass = [&](const F* per_steps, int count, StepSums* sums)
                        QUANTMILL_INLINED { tries.run(per_steps, count, sums); };
  const auto judge = [&](F /*per_step*/, const StepSums& sums) { best.keep_better(sums.fit()); };
  run_rounds<StepSums>(first_refit, search.refits, prepare, pass, judge);
  return best;
}

/// A super-block's binary16 scale. Storing the fitted steps as small multiples of it is the same
/// problem one level up, with the stiffness of each sub-block as its weight.
template <class SubScales, int Subs>
F fit_block_scale(const F* steps, const F* stiffness, const Starts& starts, int start_count) {
  return storable_scale(
      fit_step<SubScales, Subs>({steps, stiffness}, starts, {start_count, 0, 0, 0}).step);
}

/// For a format with one binary16 scale.
template <class Format>
void fit_one_scale(Values in, const Search& search, Scales<1>& out) {
  out.d = storable_scale(
      fit_step<typename Format::Codes, Format::kValues>(in, Format::kStarts, search).step);
  out.scale[0] = splat(1.0F);
}

/// The stored scale of one sub-block, given its fitted step and the block's scale.
template <class Format>
F choose_sub_scale(Values in, F step, F d, const Search& search) {
  const F unit = d * splat(Format::kUnit);
  const F ideal = step * inverse(unit);
  return splat(Format::kUnit) * best_of<typename Format::Codes, Format::kSub>(
                                    in, search.tries,
                                    [&](int rank) { return Format::SubScales::near(ideal, rank); },
                                    [&](F scale) { return unit * scale; });
}

/// For a format whose steps are d × kUnit × one of SubScales.
template <class Format, int Subs>
void fit_sub_scales(Values in, const Search& search, Scales<Subs>& out,
                    const Starts& starts = Format::kStarts) {
  F steps[Subs];
  F units[Subs];
  F stiffness[Subs];
  for (int j = 0; j < Subs; ++j) {
    const StepFit fit =
        fit_step<typename Format::Codes, Format::kSub>(in + j * Format::kSub, starts, search);
    steps[j] = fit.step;
    units[j] = fit.step * splat(1 / Format::kUnit);
    stiffness[j] = fit.stiffness;
  }
  out.d = fit_block_scale<typename Format::SubScales, Subs>(units, stiffness, Format::kBlockStarts,
                                                            search.block_starts);
  for (int j = 0; j < Subs; ++j) {
    out.scale[j] = choose_sub_scale<Format>(in + j * Format::kSub, steps[j], out.d, search);
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
