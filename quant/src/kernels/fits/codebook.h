// The search of the formats with a codebook. Searching the codebook takes most of their time, so
// the entries that a sub-block's starts find are kept. At any step near those, each group takes the
// best of its own few entries, which costs little and is nearly always the best of all.
#pragma once

#include "kernels/fits/scale.h"

namespace quantmill::QUANTMILL_TARGET {

/// With error feedback, an earlier step joins the starts.
inline constexpr int kMostSearches = kMostCodebookStarts + 1;

/// An entry for a group of values.
struct Candidate {
  I entry;
  StepSums sums;
};

/// The searches from `first` to `last`, and the inverse of the step at which their entries compete.
struct Contest {
  F per_step;
  int first;
  int last;

  /// Larger for less error.
  QUANTMILL_INLINE F merit(const StepSums& sums) const {
    return fma(sums.along, per_step + per_step, negated(sums.stiffness));
  }

  template <int Groups>
  QUANTMILL_INLINE Candidate winner(const Candidate (&found)[kMostSearches][Groups],
                                    int group) const {
    // g++ would copy a whole struct in halves of vectors, and loading those would stall.
    const Candidate& own = found[first][group];
    Candidate best = {own.entry, {own.sums.along, own.sums.stiffness}};
    F most = merit(best.sums);
    for (int k = first + 1; k <= last; ++k) {
      const Candidate& other = found[k][group];
      const F rival = merit(other.sums);
      const M better = rival > most;
      best = {select(better, other.entry, best.entry), either(better, other.sums, best.sums)};
      most = max(rival, most);
    }
    return best;
  }
};

/// One sub-block and the entries found for it. The stages start(), search() and fit() begin or end
/// with slow steps, which overlap only if several sub-blocks take each stage together.
template <class Format>
class CodebookSubBlock {
  using Shortlist = typename Format::Codes::template Shortlist<Format::kSub>;

 public:
  /// `earlier` is a further step to start from.
  QUANTMILL_INLINE void start(Values in, int starts, const F* earlier = nullptr) {
    const FirstSteps<Format::kSub> first_steps(in, Format::kStarts, starts);
    for (int k = 0; k < starts; ++k) per_steps_[k] = first_steps.inverse_of(k);
    count_ = starts;
    if (earlier != nullptr) per_steps_[count_++] = search_inverse(*earlier);
  }

  QUANTMILL_INLINE void search(Values in) { shortlist_.search(in, per_steps_, count_); }

  /// The best free step.
  StepFit fit(Values in) {
    shortlist_.add_sums(in, count_);
    // Halfway between two starts, some groups prefer the entry of one and some that of the other.
    constexpr int kSkip = Shortlist::kIsExact ? 0 : 1;
    StepFit best = {zero(), splat(-1.0F), zero()};
    for (int k = kSkip; k < 2 * count_ - 1; k += 1 + kSkip) {
      const F between = (per_steps_[k / 2] + per_steps_[(k + 1) / 2]) * splat(0.5F);
      best.keep_better(shortlist_.choose({between, k / 2, (k + 1) / 2}).sums.fit());
    }
    return best;
  }

  /// Of the `tries` stored scales that are nearest to `step`, the one with the least error.
  F stored_scale(F step, F d, int tries) const {
    const F ideal = step * inverse(d * splat(Format::kUnit));
    F best = splat(Format::kUnit) * Format::SubScales::near(ideal, 0);
    F most = splat(-0x1p127F);
    for (int rank = 0; tries > 1 && rank < tries; ++rank) {
      const F scale = splat(Format::kUnit) * Format::SubScales::near(ideal, rank);
      const F tried = d * scale;
      const StepSums sums = shortlist_.choose({inverse(tried), 0, count_ - 1}).sums;
      const F gain = tried * fma(negated(tried), sums.stiffness, sums.along + sums.along);
      best = select(gain > most, scale, best);
      most = max(gain, most);
    }
    return best;
  }

  /// Replaces each x by its level. The codebook is searched again if the step is far from all
  /// starts, or `always`.
  StepSums choose_levels(F* x, const F* w, F step, bool always) const {
    constexpr int kCount = Format::kSub;
    constexpr float kFar = 1.3F;
    const F per_step = inverse(step);
    const auto chosen = shortlist_.choose({per_step, 0, count_ - 1});
    M again = (per_step * splat(kFar) < per_steps_[0]) |
              (per_step > per_steps_[count_ - 1] * splat(kFar));
    if (always) again = again | ~again;
    if (!any(again)) {
      shortlist_.put_levels(chosen, x);
      return chosen.sums;
    }
    F levels[kCount];
    Format::Codes::template nearest<kCount>(x, w, per_step, levels);
    F wx[kCount];
    for (int i = 0; i < kCount; ++i) wx[i] = w[i] * x[i];
    const StepSums sums = sums_of_levels<kCount>(wx, w, [&](int i) { return levels[i]; });
    shortlist_.put_levels(chosen, x);
    for (int i = 0; i < kCount; ++i) x[i] = select(again, levels[i], x[i]);
    return either(again, sums, chosen.sums);
  }

 private:
  Shortlist shortlist_;
  F per_steps_[kMostSearches];
  int count_;
};

/// Finds a block's stored scales, and then its levels.
template <class Format>
class CodebookFit {
 public:
  CodebookFit(Values in, const Search& search, typename Format::BlockScales& out) {
    F steps[kSubs];
    F units[kSubs];
    F stiffness[kSubs];
    for (int j = 0; j < kSubs; ++j) subs_[j].start(in + j * Format::kSub, search.starts);
    for (int j = 0; j < kSubs; ++j) subs_[j].search(in + j * Format::kSub);
    for (int j = 0; j < kSubs; ++j) {
      const StepFit fit = subs_[j].fit(in + j * Format::kSub);
      steps[j] = fit.step;
      units[j] = fit.step * splat(1 / Format::kUnit);
      stiffness[j] = fit.stiffness;
    }
    out.d = fit_block_scale<typename Format::SubScales, kSubs>(
        units, stiffness, Format::kBlockStarts, search.block_starts);
    for (int j = 0; j < kSubs; ++j) {
      out.scale[j] = subs_[j].stored_scale(steps[j], out.d, search.tries);
    }
  }

  /// Replaces each x by its level, and fits d to those levels.
  void choose_levels(F* x, const F* w, const Search& search,
                     typename Format::BlockScales& scales) const {
    F wxy = zero();
    F wyy = zero();
    for (int j = 0; j < kSubs; ++j) {
      const int first = j * Format::kSub;
      const F step = scales.step(j);
      const StepSums sums = subs_[j].choose_levels(x + first, w + first, step, search.refits > 0);
      wxy = fma(step, sums.along, wxy);
      wyy = fma(step * step, sums.stiffness, wyy);
    }
    scales.d = nearest_half(scales.d * (wxy * inverse(wyy)));
  }

 private:
  static constexpr int kSubs = Format::kSubs;

  CodebookSubBlock<Format> subs_[kSubs];
};

}  // namespace quantmill::QUANTMILL_TARGET
