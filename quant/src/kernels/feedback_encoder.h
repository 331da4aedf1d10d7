// The encoder with error feedback (see quantmill/quant/feedback.h). Here each lane holds a row, and
// the blocks of a panel are rounded one after another.
#pragma once

#include "kernels/encoder.h"
#include "kernels/fit_offset.h"

namespace quantmill::QUANTMILL_TARGET {

/// One panel's R, and the rounding errors of its columns so far.
struct Carry {
  static constexpr int kStrip = Feedback::kStrip;

  const float* factors;
  F* errors;

  QUANTMILL_INLINE const float* at(int i, int j) const {
    return factors + Feedback::carry_index(i, j);
  }

  /// Moves the `count` columns from `first` on, which x holds, by the errors of earlier columns.
  __attribute__((noinline)) void apply(int from, int to, int first, int count, F* x) const {
    constexpr int kSums = kLanes == 16 ? 16 : 8;  // As many as leave a few registers free.
    for (int done = 0; done < count; done += kSums) {
      const float* row = at(from, first + done);
      F sums[kSums];
      QUANTMILL_UNROLL
      for (F& sum : sums) sum = zero();
      for (int i = from; i < to; ++i, row += kStrip) {
        QUANTMILL_UNROLL
        for (int k = 0; k < kSums; ++k) sums[k] = fma(errors[i], splat(row[k]), sums[k]);
      }
      // Values stay where formats can hold them, whatever the factors are.
      QUANTMILL_UNROLL
      for (int k = 0; k < kSums; ++k) {
        const F moved = x[done + k] - sums[k];
        x[done + k] =
            times_sign(from_bits(min(bits(abs(moved)), bits(splat(kLargestHalf)))), moved);
      }
    }
  }
};

/// Fits sub-block j again under the block's d and m, since its values have moved.
template <HasSubScales Format>
void refit_sub_block(Values in, const Search& search, int j, typename Format::BlockScales& scales) {
  if constexpr (Format::kHasBase) {
    const F ceiling = select(scales.m > zero(), splat(kNoCeiling), zero());
    const LineFit fit = fit_line<Format>(in, range_of<Format::kSub>(in.x), ceiling, search);
    choose_sub_lines<Format, 1>(in, &fit, search, j, scales);
  } else {
    const StepFit fit = fit_step<typename Format::Codes, Format::kSub>(
        in, Format::kStarts, search.starts, search.refits);
    scales.scale[j] = choose_sub_scale<Format>(in, fit.step, scales.d, search);
  }
}

/// All that decodes one sub-block, as in Scales.
struct SubBlockScales {
  F d;
  F m;
  F scale;
  F offset;
};

/// The storable scales `moves` notches from `fitted`, with the middle of the levels kept in place.
template <class Format>
SubBlockScales neighbour(SubBlockScales fitted, int moves) {
  // A notch moves the outermost level by about a quarter of a step.
  constexpr float kNotch = 0.5F / static_cast<float>(1 << (8 * Format::kBytes / Format::kValues));
  const F notches = splat_small(moves);
  SubBlockScales next = fitted;
  if constexpr (HasSubScales<Format>) {
    const F scale = fitted.scale * splat(1 / Format::kUnit);
    const F notch = max(abs(scale) * splat(kNotch), splat(Format::SubScales::kSpacing));
    next.scale = splat(Format::kUnit) * Format::SubScales::near(fma(notch, notches, scale), 0);
  } else {
    next.d = nearest_half(fitted.d * fma(notches, splat(kNotch), splat(1.0F)));
  }
  if constexpr (Format::kHasBase) {
    const F shrunk = fitted.d * fitted.scale - next.d * next.scale;
    const F base = fma(shrunk, splat(Format::Codes::kHigh * 0.5F), fitted.m * fitted.offset);
    if constexpr (HasSubScales<Format>) {
      next.offset = Format::SubScales::near(base * inverse(fitted.m), 0);
    } else {
      next.m = nearest_half(base);
    }
  }
  return next;
}

/// Rounds the sub-block whose first column is `first`, with feedback inside it. Returns its cost.
template <class Format>
F round_sub_block(Values in, const SubBlockScales& scales, const Carry& carry, const float* pivots,
                  int first, F* levels, F* errors) {
  using Codes = typename Format::Codes;
  const F step = scales.d * scales.scale;
  const F per_step = inverse(step);
  const F back = negated(step);
  F x[Format::kSub];
  for (int i = 0; i < Format::kSub; ++i) {
    x[i] = Format::kHasBase ? in.x[i] - scales.m * scales.offset : in.x[i];
  }
  F cost = zero();
  for (int i = 0; i < Format::kSub; ++i) {
    if (i % Codes::kGroup == 0) Codes::nearest(x + i, in.w + i, per_step, levels + i);
    const F error = errors[i] = fma(levels[i], back, x[i]);
    cost = fma(error * splat(pivots[first + i]), error, cost);
    const F against = negated(error);
    for (int strip = i / 16 * 16; strip < Format::kSub; strip += 16) {
      const float* row = carry.at(first + i, first + strip);
      for (int j = strip > i ? strip : i + 1; j < strip + 16; ++j) {
        x[j] = fma(against, splat(row[j - strip]), x[j]);
      }
    }
  }
  return cost;
}

/// Rounds sub-block j under its fitted scales and `tries` − 1 neighbours, and keeps the cheapest.
/// Feedback moves the values, so which scales happen to suit them shows only by trying.
template <class Format>
void settle_sub_block(Values in, const Carry& carry, const float* pivots, int first, int tries,
                      int j, typename Format::BlockScales& scales, F* levels) {
  const SubBlockScales fitted = {scales.d, scales.m, scales.scale[j],
                                 Format::kHasBase ? scales.offset[j] : zero()};
  SubBlockScales best = fitted;
  F* const errors = carry.errors + first;
  F least = round_sub_block<Format>(in, fitted, carry, pivots, first, levels, errors);
  for (int k = 1; Format::kFreeScale && k < tries; ++k) {
    const SubBlockScales other = neighbour<Format>(fitted, k % 2 == 1 ? (k + 1) / 2 : -k / 2);
    F other_levels[Format::kSub];
    F other_errors[Format::kSub];
    const F cost =
        round_sub_block<Format>(in, other, carry, pivots, first, other_levels, other_errors);
    const M better = cost < least;
    least = select(better, cost, least);
    best = {select(better, other.d, best.d), select(better, other.m, best.m),
            select(better, other.scale, best.scale), select(better, other.offset, best.offset)};
    for (int i = 0; i < Format::kSub; ++i) {
      levels[i] = select(better, other_levels[i], levels[i]);
      errors[i] = select(better, other_errors[i], errors[i]);
    }
  }
  scales.d = best.d;
  scales.m = best.m;
  scales.scale[j] = best.scale;
  scales.offset[j] = best.offset;
}

/// The errors of writing a block as zeros. They may cost less where the values are near the least
/// step that can be stored, since some formats have no level of zero.
template <int Count>
class ZerosInstead {
 public:
  /// x has been moved by the errors of all columns before `first`, and was at most `largest`
  /// before.
  ZerosInstead(const F* x, F largest, const Carry& carry, int first)
      : tiny_((largest < splat(0x1p-17F)) & (largest > zero())) {
    if (!any(tiny_)) return;
    for (int j = 0; j < Count; ++j) {
      F error = x[j];
      for (int i = 0; i < j; ++i) {
        error = fma(errors_[i], splat(-*carry.at(first + i, first + j)), error);
      }
      errors_[j] = error;
    }
  }

  /// Returns the lanes where zeros cost less than these errors, which it replaces there.
  M take_over(const float* pivots, F* errors) const {
    if (!any(tiny_)) return tiny_;
    F saving = zero();
    for (int i = 0; i < Count; ++i) {
      saving = fma((errors[i] - errors_[i]) * splat(pivots[i]), errors[i] + errors_[i], saving);
    }
    const M better = tiny_ & (saving > zero());
    for (int i = 0; i < Count; ++i) errors[i] = select(better, errors_[i], errors[i]);
    return better;
  }

 private:
  M tiny_;
  F errors_[Count];
};

/// Encodes the block that is rounded from column `first` on, in up to kLanes rows.
template <class Format>
bool encode_block_with_feedback(const FeedbackJob& job, const float* const* rows, std::size_t count,
                                int first, Byte* out) {
  constexpr int kValues = Format::kValues;
  constexpr int kGroup = Feedback::kGroup;
  const std::int32_t* order = job.order + first / kGroup;
  F x[kValues];
  for (int i = 0; i < kValues; i += kLanes) {
    load_transposed(rows, order[i / kGroup] * kGroup + i % kGroup, x + i);
  }
  const F largest = largest_magnitude<kValues>(x);
  if (any(largest > splat(Format::kLargest))) return false;
  LatticeFit<Format> lattice(x, largest);
  const Carry carry = {job.carry, static_cast<F*>(job.scratch)};
  carry.apply(0, first, first, kValues, x);

  F w[kValues];
  const float* weights = Format::Codes::kGroup > 1 ? job.joint_pivots : job.pivots;
  for (int i = 0; i < kValues; ++i) w[i] = splat(weights[first + i]);
  weights_from_importance<kValues>(w);
  const Search& search = job.effort->*Format::kSearch;
  typename Format::BlockScales scales;
  Format::fit({x, w}, search, scales);
  lattice.improve({x, w}, scales);
  const ZerosInstead<kValues> zeros(x, largest, carry, first);

  // `stored` and `levels` are in the order of the file.
  typename Format::BlockScales stored;
  F levels[kValues];
  for (int j = 0; j < Format::kSubs; ++j) {
    const int i = j * Format::kSub;
    if constexpr (HasSubScales<Format>) {
      if (j > 0) {
        carry.apply(first, first + i, first + i, Format::kSub, x + i);
        refit_sub_block<Format>({x + i, w + i}, search, j, scales);
        lattice.restore(j, scales);
      }
    }
    const int place = order[i / kGroup] * kGroup % kValues + i % kGroup;
    settle_sub_block<Format>({x + i, w + i}, carry, job.pivots, first + i, job.effort->settles, j,
                             scales, levels + place);
    stored.scale[place / Format::kSub] = scales.scale[j];
    stored.offset[place / Format::kSub] = scales.offset[j];
  }
  const M emptied = zeros.take_over(job.pivots + first, carry.errors + first);
  stored.d = select(emptied, zero(), scales.d);
  stored.m = select(emptied, zero(), scales.m);
  out += std::ptrdiff_t{order[0] * kGroup / kValues} * Format::kBytes;
  return write_blocks<Format>(levels, stored, largest_magnitude<kValues>(x), count, out,
                              job.row_bytes);
}

template <class Format>
bool encode_with_feedback(const FeedbackJob& job) noexcept {
  for (std::size_t done = 0; done < job.rows; done += kLanes) {
    // Spare lanes repeat the first row.
    const std::size_t count = job.rows - done < kLanes ? job.rows - done : kLanes;
    const float* rows[kLanes];
    for (std::size_t k = 0; k < kLanes; ++k) {
      rows[k] = job.values + (done + (k < count ? k : 0)) * job.columns;
    }
    for (int first = 0; first < job.columns; first += Format::kValues) {
      if (!encode_block_with_feedback<Format>(job, rows, count, first,
                                              job.blocks + done * job.row_bytes)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace quantmill::QUANTMILL_TARGET
