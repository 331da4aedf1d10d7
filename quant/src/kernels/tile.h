// Moving kLanes blocks into lanes, and their bytes back out.
#pragma once

#include "kernels/block.h"

namespace quantmill::QUANTMILL_TARGET {

/// out[i] gets value i of the block that starts at blocks[lane].
template <int Count>
QUANTMILL_INLINE void load_blocks(const float* const* blocks, F* out) {
#pragma GCC unroll 1
  for (int i = 0; i < Count; i += kLanes) load_transposed(blocks, i, out + i);
}

/// The same for `count` blocks that lie one after another. Spare lanes repeat the first.
template <int Count>
QUANTMILL_INLINE void load_tile(const float* values, std::size_t count, F* out) {
  const auto load_first = [&](std::size_t lanes) QUANTMILL_INLINED {
    const float* blocks[kLanes];
    QUANTMILL_UNROLL
    for (std::size_t k = 0; k < kLanes; ++k) blocks[k] = values + (k < lanes ? k : 0) * Count;
    load_blocks<Count>(blocks, out);
  };
  // In a full tile the distances are constants.
  if (count == kLanes) {
    load_first(kLanes);
  } else {
    load_first(count);
  }
}

/// The largest magnitude in each lane, and infinity where a value is not finite.
template <int Count>
QUANTMILL_INLINE F largest_magnitude(const F* x) {
  I even = splat(0);
  I odd = splat(0);
#pragma GCC unroll 16
  for (int i = 0; i < Count; i += 2) {
    even = max(even, bits(abs(x[i])));
    odd = max(odd, bits(abs(x[i + 1])));
  }
  return from_bits(min(max(even, odd), splat(0x7F800000)));
}

/// Turns importance into weights of at most 1. An unknown importance, zero, becomes the mean of the
/// block's known ones. The floor keeps the other values from drowning in the rounding of the sums.
template <int Count>
void weights_from_importance(F* w) {
  constexpr float kFloor = 0x1p-20F;
  F low = w[0];
  F high = w[0];
  for (int i = 0; i < Count; i += 16) {
    const Range range = range_of<16>(w + i);
    low = min(low, range.low);
    high = max(high, range.high);
  }
  const F unit = divide(splat(1.0F), max(high, splat(0x1p-126F)));
  if (!any(low == zero())) {
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) w[i] = max(w[i] * unit, splat(kFloor));
    return;
  }
  F sum = zero();
  F known = zero();
  for (int i = 0; i < Count; ++i) {
    sum += w[i] * unit;
    known += select(w[i] > zero(), splat(1.0F), zero());
  }
  const F mean = select(known > zero(), sum * inverse(known), splat(1.0F));
  for (int i = 0; i < Count; ++i) {
    w[i] = max(select(w[i] > zero(), w[i] * unit, mean), splat(kFloor));
  }
}

/// The weights of kLanes blocks from the job's block `first` on.
template <int Count>
void load_weights(const EncodeJob& job, std::size_t first, F* w) {
  const float* blocks[kLanes];
  std::size_t place = (job.first_block + first) % job.row_blocks;
  for (const float*& block : blocks) {
    block = job.importance + place * Count;
    place = place + 1 == job.row_blocks ? 0 : place + 1;
  }
  load_blocks<Count>(blocks, w);
  weights_from_importance<Count>(w);
}

inline constexpr float kLargeValueShare = 0.3F;

/// Weights of 1 + kLargeValueShare·x² / mean(x²). Values near the least step that can be stored get
/// weights of 1, or favouring the large ones would make the block worse than zeros.
template <int Count>
QUANTMILL_INLINE void weights_from_magnitude(const F* x, F* w) {
  F even = zero();
  F odd = zero();
#pragma GCC unroll 4
  for (int i = 0; i < Count; i += 2) {
    even = fma(x[i], x[i], even);
    odd = fma(x[i + 1], x[i + 1], odd);
  }
  const F sum = even + odd;
  const F factor =
      divide(select(sum < splat(0x1p-44F * Count), zero(), splat(kLargeValueShare * Count)),
             max(sum, splat(0x1p-100F)));
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) w[i] = fma(x[i] * factor, x[i], splat(1.0F));
}

/// How many words hold `bytes`, in whole squares of kLanes.
constexpr int padded_words(int bytes) { return (bytes + 4 * kLanes - 1) / (4 * kLanes) * kLanes; }

/// Writes the first `count` lanes' blocks, `stride` bytes apart.
template <int Bytes>
QUANTMILL_INLINE void store_blocks(const I* words, std::size_t count, Byte* out,
                                   std::size_t stride) {
  constexpr int kSquares = padded_words(Bytes) / kLanes;
  F blocks[kLanes][kSquares];
  for (int square = 0; square < kSquares; ++square) {
    const float* rows[kLanes];
    QUANTMILL_UNROLL
    for (int k = 0; k < kLanes; ++k) {
      rows[k] = reinterpret_cast<const float*>(&words[square * kLanes + k]);
    }
    F turned[kLanes];
    load_transposed(rows, 0, turned);
    QUANTMILL_UNROLL
    for (int k = 0; k < kLanes; ++k) blocks[k][square] = turned[k];
  }
  for (std::size_t k = 0; k < count; ++k) std::memcpy(out + k * stride, blocks[k], Bytes);
}

}  // namespace quantmill::QUANTMILL_TARGET
