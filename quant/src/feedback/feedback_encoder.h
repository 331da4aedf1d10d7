// The encoder with error feedback (see quantmill/quant/feedback.h). Here each lane holds a row, and
// the blocks of a panel are rounded one after another.
#pragma once

#include "feedback/settle.h"
#include "kernels/encoder.h"

namespace quantmill::QUANTMILL_TARGET {

/// Sub-blocks are fitted twice: all together for the block's d and m, and each one again once the
/// errors of those before it have moved it. Comparing stored scales is left to settle().
template <class Format>
QUANTMILL_INLINE Search search_with_feedback(const EffortRow& effort) {
  Search search =
      effort.*(Format::kFeedbackSearch == nullptr ? Format::kSearch : Format::kFeedbackSearch);
  if (HasSubScales<Format>) search.tries = 1;
  return search;
}

/// Chooses the stored scales of sub-block j, which begins at column `first`, and rounds it.
template <class Format>
void settle_sub_block(const FeedbackJob& job, Values in, int first, int j, M on_lattice,
                      typename Format::BlockScales& scales, F* levels, F* errors) {
  using Codes = typename Format::Codes;
  constexpr bool kLines = HasSubScales<Format> && Format::kHasBase;
  // The search of a codebook is long enough to keep the processor busy by itself.
  constexpr int kAtOnce = Codes::kGroup > 1 || !Format::kFreeScale ? 1 : kLines ? 4 : 5;
  const Settles& settles = job.effort->settles;
  const int count = !Format::kFreeScale ? 1
                    : Codes::kGroup > 1 ? settles.codebook
                    : kLines            ? settles.lines
                                        : settles.steps;
  const SubBlockScales fitted = {scales.d, scales.m, scales.scale[j],
                                 Format::kHasBase ? scales.offset[j] : zero()};
  SubBlockScales tried[kMostTries];
  if constexpr (HasSubScales<Format>) {
    propose_refitted<Format>(in, search_with_feedback<Format>(*job.effort), fitted, count, tried);
    // Several lines may fit a lattice equally well, of which only the first fit's can be stored.
    SubBlockScales& last = tried[count - 1];
    last.scale = select(on_lattice, fitted.scale, last.scale);
    last.offset = select(on_lattice, fitted.offset, last.offset);
  } else {
    propose_neighbours<Format>(fitted, count, tried);
  }
  const auto run =
      count % kAtOnce == 0 ? settle<Codes, Format::kSub, kAtOnce> : settle<Codes, Format::kSub, 1>;
  const SubBlockScales best =
      run(in, Carry(job).inner(first), job.pivots + first, tried, count, levels, errors);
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
        error = fma(errors_[i], splat(carry.factor(first + i, first + j)), error);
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

/// Encodes the block that is rounded from column `first` on, in up to kLanes rows from `row` on.
/// `moves` has for each of its groups what earlier blocks do to the job's rows.
template <class Format>
bool encode_block_with_feedback(const FeedbackJob& job, int row, int first, const F* w,
                                const RowMoves (*moves)[kFeedbackRows]) {
  constexpr int kValues = Format::kValues;
  constexpr int kGroup = kCarryGroup;
  // Spare lanes repeat the first row.
  const std::size_t count = job.rows - row < kLanes ? job.rows - row : kLanes;
  const float* rows[kLanes];
  for (std::size_t k = 0; k < kLanes; ++k) {
    rows[k] = job.values + (row + (k < count ? k : 0)) * job.columns;
  }
  const int first_group = first / kGroup;
  const std::int32_t* order = job.order + first_group;
  F x[kValues];
  for (int i = 0; i < kValues; i += kLanes) {
    load_transposed(rows, order[i / kGroup] * kGroup + i % kGroup, x + i);
  }
  const F largest = largest_magnitude<kValues>(x);
  if (any(largest > splat(Format::kLargest))) return false;
  LatticeFit<Format> lattice(x, largest);
  const Carry carry(job);
  for (int i = 0; first > 0 && i < kValues; i += kGroup) {
    Carry::move(moves[i / kGroup] + row, x + i);
  }

  typename Format::BlockScales scales;
  if constexpr (Format::Codes::kGroup > 1) {
    const CodebookFit<Format> fit({x, w}, search_with_feedback<Format>(*job.effort), scales);
  } else {
    Format::fit({x, w}, search_with_feedback<Format>(*job.effort), scales);
  }
  lattice.improve({x, w}, scales);
  const ZerosInstead<kValues> zeros(x, largest, carry, first);

  // `stored` and `levels` are in the order of the file.
  typename Format::BlockScales stored;
  F levels[kValues];
  F errors[kValues];
  for (int j = 0; j < Format::kSubs; ++j) {
    const int i = j * Format::kSub;
    const int group = first_group + i / kGroup;
    if (i % kGroup != 0) {
      carry.move_within(group * kGroup, errors + i - Format::kSub, x + i);
    } else if (i > 0) {
      RowMoves within[kLanes];
      carry.sum(first_group, group, group, row, kLanes, within);
      Carry::move(within, x + i);
    }
    const int place = order[i / kGroup] * kGroup % kValues + i % kGroup;
    settle_sub_block<Format>(job, {x + i, w + i}, first + i, j, lattice.lanes(), scales,
                             levels + place, errors + i);
    stored.scale[place / Format::kSub] = scales.scale[j];
    stored.offset[place / Format::kSub] = scales.offset[j];
    if ((i + Format::kSub) % kGroup == 0) carry.record(group, row, errors + i / kGroup * kGroup);
  }
  const M emptied = zeros.take_over(job.pivots + first, errors);
  for (int i = 0; i < kValues && any(emptied); i += kGroup) {
    carry.record(first_group + i / kGroup, row, errors + i);
  }
  stored.d = select(emptied, zero(), scales.d);
  stored.m = select(emptied, zero(), scales.m);
  Byte* const out = job.blocks + row * job.row_bytes +
                    std::ptrdiff_t{order[0] * kGroup / kValues} * Format::kBytes;
  return write_blocks<Format>(levels, stored, largest_magnitude<kValues>(x), count, out,
                              job.row_bytes);
}

template <class Format>
bool encode_with_feedback(const FeedbackJob& job) noexcept {
  constexpr int kValues = Format::kValues;
  const int rows = (static_cast<int>(job.rows) + kLanes - 1) / kLanes * kLanes;
  const float* weights = Format::Codes::kGroup > 1 ? job.joint_pivots : job.pivots;
  for (int first = 0; first < job.columns; first += kValues) {
    // All rows at once, so that the factors come from memory only once.
    RowMoves moves[kValues / kCarryGroup][kFeedbackRows];
    const int group = first / kCarryGroup;
    for (int k = 0; first > 0 && k < kValues / kCarryGroup; ++k) {
      Carry(job).sum(0, group, group + k, 0, rows, moves[k]);
    }
    F w[kValues];
    for (int i = 0; i < kValues; ++i) w[i] = splat(weights[first + i]);
    weights_from_importance<kValues>(w);
    for (int row = 0; row < rows; row += kLanes) {
      if (!encode_block_with_feedback<Format>(job, row, first, w, moves)) return false;
    }
  }
  return true;
}

}  // namespace quantmill::QUANTMILL_TARGET
