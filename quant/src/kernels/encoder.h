// The encoder that all block formats share: fit the scales, choose the levels, pack.
#pragma once

#include <type_traits>

#include "kernels/fits/codebook.h"
#include "kernels/fits/on_lattice.h"
#include "kernels/fits/quick.h"
#include "kernels/format.h"
#include "kernels/tile.h"

namespace quantmill::QUANTMILL_TARGET {

/// Replaces each x by its level. With `Refit`, it then fits d and m to those levels.
template <class Format, bool Refit = Format::kFreeScale>
void choose_levels(F* x, const F* w, bool even, typename Format::BlockScales& scales) {
  F wxy[2] = {zero(), zero()};
  F wyy[2] = {zero(), zero()};
  for (int j = 0; j < Format::kSubs; ++j) {
    const int first = j * Format::kSub;
    const F step = scales.step(j);
    const F base = Format::kHasBase ? scales.base(j) : zero();
    const bool is_shorter = even && Refit;
    with_weights(w + first, is_shorter, [&]([[maybe_unused]] const auto& weigh) QUANTMILL_INLINED {
      const auto keep = [&](int i, F level, int chain) QUANTMILL_INLINED {
        if constexpr (Refit) {
          const F y = fma(step, level, base);
          const F wy = weigh(i, y);
          wxy[chain] = fma(wy, x[first + i], wxy[chain]);
          wyy[chain] = fma(wy, y, wyy[chain]);
        }
        x[first + i] = level;
      };
      for_each_level<typename Format::Codes, Format::kSub, Format::kHasBase>(
          Values{x, w} + first, inverse(step), base, keep);
    });
  }
  if constexpr (Refit) {
    F gain = (wxy[0] + wxy[1]) * inverse(wyy[0] + wyy[1]);
    if constexpr (Format::kHasBase) {
      // So small a d cannot follow m, and their parts would no longer cancel. The choice is between
      // these scales and zeros, which are better if the gain is below a half.
      const M coarse = (scales.d > zero()) & (scales.d < splat(0x1p-20F));
      gain = select(coarse, select(gain > splat(0.5F), splat(1.0F), zero()), gain);
    }
    scales.d = nearest_half(scales.d * gain);
    if constexpr (Format::kHasBase) scales.m = nearest_half(scales.m * gain);
  }
}

/// Shrinks d and m where a step, a base or a decoded value has overshot the format's limit.
template <class Format>
void keep_in_range(const F* levels, typename Format::BlockScales& scales) {
  F largest = zero();
  for (int i = 0; i < Format::kValues; ++i) {
    const F step = scales.step(i / Format::kSub);
    const F base = Format::kHasBase ? scales.base(i / Format::kSub) : zero();
    largest = max(max(largest, abs(fma(step, levels[i], base))), max(abs(step), abs(base)));
  }
  // The margin covers the rounding of both scales.
  const F factor = splat(0.997F * Format::kLargest) * inverse(largest);
  const M beyond = largest > splat(Format::kLargest);
  scales.d = select(beyond, nearest_half(scales.d * factor), scales.d);
  scales.m = select(beyond, nearest_half(scales.m * factor), scales.m);
}

/// Packs the first `count` lanes and writes them `stride` bytes apart. `largest` is the largest
/// magnitude among each lane's values. False if a stored field has overflowed.
template <class Format>
bool write_blocks(const F* levels, typename Format::BlockScales& scales, F largest,
                  std::size_t count, Byte* out, std::size_t stride) {
  const bool near_limit = any(largest > splat(Format::kLargest / 64));
  if constexpr (Format::kFreeScale) {
    if (near_limit) keep_in_range<Format>(levels, scales);
  }
  I words[padded_words(Format::kBytes)];
  QUANTMILL_UNROLL
  for (I& word : words) word = splat(0);
  Format::pack(scales, levels, Packer{words});
  const M empty = (largest == zero()) | ((scales.d == zero()) & (scales.m == zero()));
  if (any(empty)) {
    for (I& word : words) word = select(empty, splat(0), word);
  }
  store_blocks<Format::kBytes>(words, count, out, stride);
  for (std::size_t k = 0; near_limit && k < count; ++k) {
    if (!Format::is_finite(out + k * stride)) return false;
  }
  return true;
}

/// Encodes up to kLanes blocks from block `first` on, under the weights w.
template <class Format>
QUANTMILL_INLINE bool encode_tile(const EncodeJob& job, const Search& search, std::size_t first,
                                  F* w) {
  constexpr int kValues = Format::kValues;
  const std::size_t count = job.count - first < kLanes ? job.count - first : kLanes;
  F x[kValues];
  load_tile<kValues>(job.values + first * kValues, count, x);
  const F largest = largest_magnitude<kValues>(x);
  if (any(largest > splat(Format::kLargest))) return false;
  if (Format::kFavoursLargeValues && job.importance == nullptr) {
    weights_from_magnitude<kValues>(x, w);
  }

  typename Format::BlockScales scales;
  if constexpr (Format::Codes::kGroup > 1) {
    CodebookFit<Format>({x, w}, search, scales).choose_levels(x, w, search, scales);
  } else {
    Format::fit({x, w}, search, scales);
    LatticeFit<Format>(x, largest).improve({x, w}, scales);
    choose_levels<Format>(x, w, search.even, scales);
  }
  return write_blocks<Format>(x, scales, largest, count, job.blocks + first * Format::kBytes,
                              Format::kBytes);
}

template <class Format>
bool encode_tiles(const EncodeJob& job, const Search& search) {
  constexpr int kValues = Format::kValues;
  F w[kValues];
  // Tiles that are `period` blocks apart have the same weights, and within a band, which the cache
  // holds, they are encoded one after another.
  std::size_t period = kLanes;
  if (job.importance != nullptr) {
    for (period = job.row_blocks; period % kLanes != 0;) period *= 2;
  }
  const std::size_t band = 8 * period;
  for (std::size_t begin = 0; begin < job.count; begin += band) {
    const std::size_t end = job.count - begin < band ? job.count : begin + band;
    for (std::size_t phase = begin; phase < begin + period && phase < end; phase += kLanes) {
      if (job.importance != nullptr) {
        load_weights<kValues>(job, phase, w);
      } else if (begin == 0) {
        for (F& weight : w) weight = splat(1.0F);
      }
      for (std::size_t first = phase; first < end; first += period) {
        if (!encode_tile<Format>(job, search, first, w)) return false;
      }
    }
  }
  return true;
}

/// For a format with kQuickStarts. So short a search mostly waits for its slow steps, unless
/// several tiles take each stage together.
template <class Format>
bool encode_quickly(const EncodeJob& job) {
  constexpr int kValues = Format::kValues;
  constexpr std::size_t kTiles = 4;
  struct Tile {
    F x[kValues];
    Extent extent;
    F factor;
    std::conditional_t<Format::kHasBase, QuickLineFit<Format>, QuickScaleFit<Format>> fit;
    typename Format::BlockScales scales;
    std::size_t count;
  } tiles[kTiles];
  F w[kValues];
  for (F& weight : w) weight = splat(1.0F);
  for (std::size_t loaded = 0, written = 0; loaded < job.count;) {
    Tile* end = tiles;
    for (; end < tiles + kTiles && loaded < job.count; loaded += end++->count) {
      end->count = job.count - loaded < kLanes ? job.count - loaded : kLanes;
      load_tile<kValues>(job.values + loaded * kValues, end->count, end->x);
      end->extent = extent_of<kValues, Format::kHasBase>(end->x);
    }
    for (Tile* tile = tiles; tile < end; ++tile) {
      if (any(tile->extent.largest > splat(Format::kLargest))) return false;
      tile->factor = search_inverse(tile->extent.width) * splat(float{kQuickSpan});
    }
    for (Tile* tile = tiles; tile < end; ++tile)
      tile->fit.measure(tile->x, tile->extent, tile->factor);
    for (Tile* tile = tiles; tile < end; ++tile) tile->fit.judge();
    for (Tile* tile = tiles; tile < end; ++tile) tile->fit.store(tile->extent, tile->scales);
    for (Tile* tile = tiles; tile < end; ++tile) {
      LatticeFit<Format>(tile->x, tile->extent.largest).improve({tile->x, w}, tile->scales);
      choose_levels<Format, false>(tile->x, w, true, tile->scales);
    }
    for (Tile* tile = tiles; tile < end; written += tile++->count) {
      if (!write_blocks<Format>(tile->x, tile->scales, tile->extent.largest, tile->count,
                                job.blocks + written * Format::kBytes, Format::kBytes)) {
        return false;
      }
    }
  }
  return true;
}

template <class Format>
bool encode_blocks(const EncodeJob& job) noexcept {
  const bool own_column = job.importance == nullptr && Format::kUnweightedSearch != nullptr;
  Search search = job.effort->*(own_column ? Format::kUnweightedSearch : Format::kSearch);
  search.even = job.importance == nullptr && !Format::kFavoursLargeValues;
  if (Format::kPicked.count > 0 && job.effort->picks && !search.narrow) {
    search.starts = Format::kPicked.count;
    search.picked = Format::kPicked.at;
  }
  if constexpr (requires { Format::kQuickStarts; }) {
    if (search.narrow) return encode_quickly<Format>(job);
  }
  return encode_tiles<Format>(job, search);
}

}  // namespace quantmill::QUANTMILL_TARGET
