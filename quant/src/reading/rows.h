// Blocks times one input: each code is unpacked in a register and used once.
#pragma once

#include <utility>

#include "reading/span.h"

namespace quantmill::QUANTMILL_TARGET {

/// Rows are taken from this many distant parts of the matrix at once, since a core reads several
/// runs of memory faster than one: 24 against 17 GB/s on Zen 3. With narrower vectors, unpacking is
/// the limit, and a span alone has enough groups to fill the pipeline.
inline constexpr std::size_t kStreams = kPieces == 2 ? 3 : 1;

template <std::size_t Bytes>
QUANTMILL_INLINE void prefetch(const Byte* from) {
  QUANTMILL_UNROLL
  for (std::size_t line = 0; line < Bytes; line += 64) __builtin_prefetch(from + line, 0, 2);
}

/// A row of each stream, and their running sums, spread over the lanes.
struct RowSums {
  const Byte* rows[kStreams];
  FewFloats sums[kStreams];
};

/// The work comes in groups of four sub-blocks for each piece, and a group takes three stages: the
/// products of its bytes, their sum for each sub-block, and the scaling of these. Together they are
/// too long a chain for a core to overlap by itself, so each turn does one stage of three groups.
template <class Format>
class RowPipeline {
 public:
  static constexpr int kVectors = Format::kStepValues / 16;
  static constexpr int kGroups = 2 * kRounds / kVectors;  ///< In a span.

  /// Starts `group` of `codes` if there are any, and adds the group of two turns ago to `sum`.
  template <bool Starts>
  QUANTMILL_INLINE void turn(const SpanCodes<Format>& codes, const InputSpan& input, int group,
                             const InputSpan& due_input, int due_group, FewFloats& sum) {
    FewInts quads[4];
    QUANTMILL_UNROLL
    for (int k = 0; k < 4; ++k) quads[k] = settled(quad_sums(products_[k]));
    auto dots = settled(__builtin_convertvector(dots_, FewFloats));
    const auto start = [&](int k) QUANTMILL_INLINED {
      if constexpr (Starts) products_[k] = settled(sub_block(codes, input, 4 * group + k));
    };

    start(0);
    const FewInts first = settled(add_neighbours<kMost>(quads[0], quads[1]));
    const auto code_sums = read<FewFloats>(
        &(kVectors == 2 ? due_input.sums : due_input.short_sums)[due_group * std::size_t{kFew}]);
    if constexpr (kRange.zero != 0) {
      dots = settled(multiply_add(code_sums, FewFloats{} - float{kRange.zero}, dots));
    }
    start(1);
    const FewInts second = settled(add_neighbours<kMost>(quads[2], quads[3]));
    dots *= steps_[1];
    if constexpr (Format::kHasBase) dots = multiply_add(bases_[1], code_sums, dots);
    dots = settled(dots);
    start(2);
    steps_[1] = steps_[0];
    bases_[1] = bases_[0];
    if constexpr (Starts) {
      steps_[0] = settled(in_lanes(
          group, [&](int j) QUANTMILL_INLINED { return Format::steps(codes.blocks(), j); }));
      if constexpr (Format::kHasBase) {
        bases_[0] = settled(in_lanes(
            group, [&](int j) QUANTMILL_INLINED { return Format::bases(codes.blocks(), j); }));
      }
    }
    start(3);
    dots_ = settled(add_neighbours<2 * kMost>(first, second));
    sum = settled(multiply_add(dots, input_steps(due_input, due_group), sum));
  }

 private:
  static constexpr CodeRange kRange = Format::kRange;
  /// The largest magnitude in a lane of a sub-block's products.
  static constexpr int kMost =
      4 * kVectors * kMostInput * (kRange.most > -kRange.least ? kRange.most : -kRange.least);

  QUANTMILL_INLINE static auto sub_block(const SpanCodes<Format>& codes, const InputSpan& input,
                                         int j) {
    B weights[kVectors];
    B inputs[kVectors];
    QUANTMILL_UNROLL
    for (int k = 0; k < kVectors; ++k) {
      const int n = kVectors * j + k;
      weights[k] = codes(n);
      inputs[k] = codes.signed_like(n, read<B>(&input.codes[n * sizeof(B)]));
    }
    return byte_products<kRange.least, kRange.most>(weights, inputs);
  }

  /// The numbers for a group's sub-blocks, where few(j) gives them in order from the j-th on.
  template <class Few>
  QUANTMILL_INLINE static FewFloats in_lanes(int group, const Few& few) {
    if constexpr (kVectors == 2 || kPieces == 1) {
      return first_few(few(kFew * group));
    } else {
      return group == 0 ? alternate_pieces<0>(first_few(few(0)), first_few(few(kFew)))
                        : alternate_pieces<1>(first_few(few(0)), first_few(few(kFew)));
    }
  }

  QUANTMILL_INLINE static FewFloats input_steps(const InputSpan& input, int group) {
    const auto steps = read<FewFloats>(&input.steps[group * kVectors / 2 * std::size_t{kFew}]);
    if constexpr (kVectors == 2) return steps;
    return group % 2 == 0 ? doubled_lanes<0>(steps) : doubled_lanes<1>(steps);
  }

  decltype(byte_products<kRange.least, kRange.most>(
      std::declval<B (&)[kVectors]>(), std::declval<B (&)[kVectors]>())) products_[4] = {};
  FewInts dots_ = {};
  FewFloats steps_[2] = {};
  FewFloats bases_[2] = {};
};

/// Adds the products of one or more spans.
using AddSpans = void (*)(RowSums& rows, const InputSpan* input, std::size_t stride,
                          std::size_t spans);

template <class Format>
__attribute__((flatten)) void add_spans(RowSums& rows, const InputSpan* input, std::size_t stride,
                                        std::size_t spans) {
  constexpr std::size_t kBytes = SpanCodes<Format>::kBytes;
  constexpr std::size_t kAheadBytes = 2048;
  constexpr int kGroups = RowPipeline<Format>::kGroups;
  constexpr int kTurns = kGroups * int{kStreams};
  RowPipeline<Format> pipeline;
  SpanCodes<Format> codes[kStreams];
  FewFloats sums[kStreams];
  QUANTMILL_UNROLL
  for (std::size_t k = 0; k < kStreams; ++k) {
    codes[k].move_to(rows.rows[k]);
    sums[k] = rows.sums[k];
  }
  const InputSpan* earlier = input;
  for (; spans != 0; --spans, earlier = input, input += stride) {
    QUANTMILL_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      SpanCodes<Format>& own = codes[turn / kGroups];
      const InputSpan* now = input;
      if (turn % kGroups == 0) prefetch<kBytes>(own.blocks() + kAheadBytes);
      // Loading the inputs again is cheaper than keeping them for the next stream, unless their
      // magnitudes are needed too.
      if constexpr (Format::kRange.least >= 0 || Format::kRange.least == -128)
        asm volatile("" : "+r"(now));
      const int due = (turn + kTurns - 2) % kTurns;
      pipeline.template turn<true>(own, *now, turn % kGroups, turn < 2 ? *earlier : *now,
                                   due % kGroups, sums[due / kGroups]);
      if (turn % kGroups == kGroups - 1)
        own.move_to(own.blocks() + (!own.kLooksUp || spans > 1 ? kBytes : 0));
    }
  }
  QUANTMILL_UNROLL
  for (int due = kTurns - 2; due < kTurns; ++due) {
    pipeline.template turn<false>(codes[0], *earlier, 0, *earlier, due % kGroups,
                                  sums[due / kGroups]);
  }
  QUANTMILL_UNROLL
  for (std::size_t k = 0; k < kStreams; ++k) rows.sums[k] = sums[k];
}

QUANTMILL_INLINE void put_output(const ProductJob& job, std::size_t row, float sum) {
  if (job.adds) sum += read<float>(job.outputs + row);
  std::memcpy(job.outputs + row, &sum, sizeof sum);
}

void multiply_rows(const ProductJob& job, std::size_t span_bytes, AddSpans add);

}  // namespace quantmill::QUANTMILL_TARGET
