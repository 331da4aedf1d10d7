#include "reading/float_products.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

class FloatTile {
 public:
  static constexpr int kInputs = kFloatTileInputs;
  static constexpr bool kWaitsForSums = true;

  FloatTile(std::size_t value_bytes, DecodeFloats decode)
      : value_bytes_(value_bytes), decode_(decode) {}

  void fill(const TilePart& part) {
    constexpr std::size_t kRun = 128;
    for (std::size_t v = 0; v < kTileVectors; ++v) {
      for (std::size_t first = 0; first < part.columns; first += kRun) {
        const std::size_t count = at_most(part.columns - first, kRun);
        alignas(64) float staged[kLanes][kRun];
        if (count % kLanes != 0) std::memset(staged, 0, sizeof staged);
        for (std::size_t k = 0; k < kLanes; ++k) {
          decode_(part.row(v * kLanes + k) + first * value_bytes_, count, staged[k]);
        }
        const float* rows[kLanes];
        QUANTMILL_UNROLL
        for (std::size_t k = 0; k < kLanes; ++k) rows[k] = staged[k];
        for (std::size_t i = 0; i < count; i += kLanes) {
          F columns[kLanes];
          load_transposed(rows, static_cast<int>(i), columns);
          QUANTMILL_UNROLL
          for (std::size_t k = 0; k < kLanes; ++k) weights_[first + i + k][v] = columns[k];
        }
      }
    }
  }

  /// Each span is summed by itself, which keeps the rounding errors of long rows small.
  template <int N>
  __attribute__((noinline, flatten)) void add(const ProductJob& job, const TilePart& part,
                                              std::size_t first, TileOutputs* outputs) const {
    const float* inputs = job.inputs + first * job.input_stride + part.first_column;
    F sums[N][kTileVectors];
    for_each<N>([&](int n, int v) { sums[n][v] = zero(); });
#pragma GCC unroll 2
    for (std::size_t i = 0; i < part.columns; ++i) {
      for_each<N>([&](std::size_t n, int v) {
        const F input = splat(read<float>(inputs + n * job.input_stride + i));
        sums[n][v] = multiply_add(weights_[i][v], input, sums[n][v]);
      });
    }
    for_each<N>([&](int n, int v) { outputs[n].at[v] += sums[n][v]; });
  }

 private:
  F weights_[kSpanValues][kTileVectors];
  std::size_t value_bytes_;
  DecodeFloats decode_;
};

}  // namespace

void multiply_float_tiles(const ProductJob& job, std::size_t value_bytes, DecodeFloats decode) {
  FloatTile tile(value_bytes, decode);
  multiply_tiles(job, kSpanValues * value_bytes, tile);
}

}  // namespace quantmill::QUANTMILL_TARGET
