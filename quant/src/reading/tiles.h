// The walk of a product with many inputs. A span of some rows is unpacked once into a tile, with a
// row in each lane, and then meets every input. No sum crosses lanes.
#pragma once

#include "reading/span.h"

namespace quantmill::QUANTMILL_TARGET {

inline constexpr std::size_t kTileRows = std::size_t{kTileVectors} * kLanes;

/// One input's running sums for the rows of a tile.
struct TileOutputs {
  F at[kTileVectors];
};

/// Calls visit(n, v) for `Count` inputs and each vector of a tile.
template <int Count, class Visit>
QUANTMILL_INLINE void for_each(const Visit& visit) {
  QUANTMILL_UNROLL
  for (int n = 0; n < Count; ++n) {
    QUANTMILL_UNROLL
    for (int v = 0; v < kTileVectors; ++v) visit(n, v);
  }
}

/// A part of the weights: `rows` of up to kTileRows, and `columns` of up to a span.
struct TilePart {
  const Byte* weights;
  std::size_t row_bytes;
  std::size_t bytes;  ///< Of each row.
  std::size_t rows;
  std::size_t first_column;
  std::size_t columns;

  /// Lanes past the last row repeat it.
  const Byte* row(std::size_t k) const { return weights + at_most(k, rows - 1) * row_bytes; }
};

/// Asks for the weights of the next tile, a few rows at a time between the products of this one.
class TilePrefetcher {
 public:
  explicit TilePrefetcher(const TilePart& next) : next_(next) {}

  QUANTMILL_INLINE void advance(std::size_t rows) {
    for (const std::size_t end = at_most(row_ + rows, next_.rows); row_ < end; ++row_) {
      const Byte* from = next_.weights + row_ * next_.row_bytes;
      for (std::size_t at = 0; at < next_.bytes; at += 64) __builtin_prefetch(from + at, 0, 2);
      __builtin_prefetch(from + next_.bytes - 1, 0, 2);
    }
  }

 private:
  TilePart next_;
  std::size_t row_ = 0;
};

/// `Tile` has fill(part), and add<N>(job, part, input, outputs) for N = kInputs, 2 and 1, and also
/// for 4 and 3 if it has kWaitsForSums: with few running sums, each addition waits for the last.
template <class Tile>
QUANTMILL_INLINE void multiply_tiles(const ProductJob& job, std::size_t span_bytes, Tile& tile) {
  const auto part_at = [&](std::size_t row, std::size_t column) {
    const std::size_t columns = at_most(job.columns - column, kSpanValues);
    return TilePart{job.weights + row * job.row_bytes + column / kSpanValues * span_bytes,
                    job.row_bytes,
                    columns * span_bytes / kSpanValues,
                    at_most(job.rows - row, kTileRows),
                    column,
                    columns};
  };
  const std::size_t rows_per_turn = kTileRows * Tile::kInputs / job.count + 1;
  TileOutputs outputs[kMostTileInputs];
  for (std::size_t row = 0; row < job.rows; row += kTileRows) {
    const std::size_t rows = at_most(job.rows - row, kTileRows);
    const auto copy = [&](void* to, const void* from) {
      if (rows == kTileRows) {
        QUANTMILL_UNROLL
        for (std::size_t at = 0; at < sizeof(TileOutputs); at += sizeof(F)) {
          write(static_cast<Byte*>(to) + at, read<F>(static_cast<const Byte*>(from) + at));
        }
      } else {
        std::memcpy(to, from, rows * sizeof(float));
      }
    };
    for (std::size_t column = 0; column < job.columns; column += kSpanValues) {
      const TilePart part = part_at(row, column);
      tile.fill(part);
      const bool is_last = column + kSpanValues >= job.columns;
      TilePrefetcher prefetcher(!is_last                ? part_at(row, column + kSpanValues)
                                : row + rows < job.rows ? part_at(row + rows, 0)
                                                        : TilePart{});
      // The outputs of different inputs lie far apart, so they come and go between the products.
      const auto add = [&]<int N>(std::size_t first) QUANTMILL_INLINED {
        float* own = job.outputs + first * job.output_stride + row;
        if (column == 0) {
          for (std::size_t n = 0; n < N; ++n) {
            for (F& sums : outputs[first + n].at) sums = zero();
            if (job.adds) copy(outputs[first + n].at, own + n * job.output_stride);
          }
        }
        if (column == 0 || is_last) {
          for (std::size_t n = N; n < std::size_t{2} * N; ++n) {
            for (std::size_t i = 0; i <= kTileRows; i += 16) {
              __builtin_prefetch(own + n * job.output_stride + at_most(i, kTileRows - 1));
            }
          }
        }
        tile.template add<N>(job, part, first, outputs + first);
        if (is_last) {
          for (std::size_t n = 0; n < N; ++n) {
            copy(own + n * job.output_stride, outputs[first + n].at);
          }
        }
      };
      std::size_t n = 0;
      for (; n + Tile::kInputs <= job.count; n += Tile::kInputs) {
        prefetcher.advance(rows_per_turn);
        add.template operator()<Tile::kInputs>(n);
      }
      prefetcher.advance(kTileRows);
      if constexpr (requires { Tile::kWaitsForSums; }) {
        for (; n + 4 <= job.count && n + 5 != job.count; n += 4) add.template operator()<4>(n);
        for (; n + 3 <= job.count; n += 3) add.template operator()<3>(n);
      }
      for (; n + 2 <= job.count; n += 2) add.template operator()<2>(n);
      if (n < job.count) add.template operator()<1>(n);
    }
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
