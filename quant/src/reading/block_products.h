// The products of a block format, over its codes, steps and bases (format.h).
#pragma once

#include "reading/rows.h"
#include "reading/tiles.h"

namespace quantmill::QUANTMILL_TARGET {

/// A span of one row on its way into a tile: value = step × level + base.
struct alignas(64) StagedSpan {
  Byte levels[kSpanValues];
  float steps[16];
  float bases[16];
};

/// Levels are centred on zero, so that more of their products fit a short sum.
template <class Format>
inline constexpr int kCentre = Format::kHasBase ? (Format::kRange.most + 1) / 2
                                                : Format::kRange.zero;

template <class Format>
__attribute__((flatten)) void stage_span(const Byte* __restrict blocks,
                                         StagedSpan& __restrict out) {
  SpanCodes<Format> codes;
  codes.move_to(blocks);
  QUANTMILL_UNROLL
  for (int n = 0; n < 8 * kRounds; ++n) {
    const B levels = codes.signed_like(n, codes(n) - Byte{kCentre<Format>});
    std::memcpy(&out.levels[n * sizeof(B)], &levels, sizeof levels);
  }
  QUANTMILL_UNROLL
  for (int j = 0; j < 256 / Format::kStepValues; j += kFew) {
    const FewFloats steps = first_few(Format::steps(blocks, j));
    std::memcpy(out.steps + j, &steps, sizeof steps);
    if constexpr (Format::kHasBase) {
      const FewFloats bases = steps * float{kCentre<Format> - Format::kRange.zero} +
                              first_few(Format::bases(blocks, j));
      std::memcpy(out.bases + j, &bases, sizeof bases);
    }
  }
}

using StageSpan = void (*)(const Byte* blocks, StagedSpan& out);

/// A tile of bytes. Formats with the same kind of sum (dots.h) and of sub-block share its code.
template <class Sums, int StepValues, bool HasBase>
class ByteTile {
 public:
  static constexpr int kInputs = kTileInputs;

  __attribute__((noinline)) static void multiply(const ProductJob& job, std::size_t span_bytes,
                                                 StageSpan stage) {
    ByteTile tile;
    tile.stage_ = stage;
    multiply_tiles(job, span_bytes, tile);
  }

  __attribute__((flatten)) void fill(const TilePart& part) {
    for (std::size_t v = 0; v < kTileVectors; ++v) {
      StagedSpan staged[kLanes];
      const float* rows[kLanes];
      for (std::size_t k = 0; k < kLanes; ++k) {
        PaddedSpan padded;
        const Byte* blocks = part.row(v * kLanes + k);
        stage_(part.columns == kSpanValues ? blocks : padded.of(blocks, part.bytes), staged[k]);
      }
      QUANTMILL_UNROLL
      for (std::size_t k = 0; k < kLanes; ++k) rows[k] = reinterpret_cast<const float*>(&staged[k]);
      const auto transpose = [&](int first, int count, const auto& put) {
#pragma GCC unroll 1
        for (int i = 0; i < count; i += kLanes) {
          F words[kLanes];
          load_transposed(rows, first + i, words);
          QUANTMILL_UNROLL
          for (int k = 0; k < kLanes; ++k) put(i + k, words[k]);
        }
      };
      transpose(0, 64, [&](int quad, F levels) {
        weights_[quad][v] = Sums::weights_of(as<Quads>(levels));
      });
      transpose(64, 256 / StepValues, [&](int j, F steps) { steps_[j][v] = steps; });
      if constexpr (HasBase)
        transpose(80, 256 / StepValues, [&](int j, F bases) { bases_[j][v] = bases; });
    }
    if constexpr (kTileBias != 0) find_starts();
  }

  /// First come the integer sums of all sub-blocks, and then their scaling: either needs most of
  /// the registers.
  template <int N>
  __attribute__((noinline, flatten)) void add(const ProductJob& job, const TilePart& part,
                                              std::size_t first, TileOutputs* outputs) const {
    const InputSpan* inputs = job.spans + part.first_column / kSpanValues * job.span_stride + first;
    const std::size_t blocks = part.columns / 32;
    Dot dots[kSubs][N][kTileVectors];
#pragma GCC unroll 1
    for (std::size_t j = 0; j < blocks * kPerInputStep; ++j) sum_sub_block<N>(j, inputs, dots[j]);

    F totals[N][kTileVectors];
    for_each<N>([&](int n, int v) { totals[n][v] = outputs[n].at[v]; });
#pragma GCC unroll 1
    for (std::size_t block = 0; block < blocks; ++block) {
      for_each<N>([&](int n, int v) {
        F sum = zero();
        QUANTMILL_UNROLL
        for (std::size_t k = 0; k < kPerInputStep; ++k) {
          const std::size_t j = block * kPerInputStep + k;
          const F dot = to_float(as<I>(whole(dots[j][n][v])));
          sum = k == 0 ? dot * steps_[j][v] : multiply_add(dot, steps_[j][v], sum);
          if constexpr (HasBase) {
            const float codes =
                StepValues == 32 ? inputs[n].sums[j] : inputs[n].short_sums[kPlaces.short_sum[j]];
            sum = multiply_add(bases_[j][v], splat(codes), sum);
          }
        }
        totals[n][v] = multiply_add(sum, splat(inputs[n].steps[block]), totals[n][v]);
      });
    }
    for_each<N>([&](int n, int v) { outputs[n].at[v] = totals[n][v]; });
  }

 private:
  static constexpr int kSubs = 256 / StepValues;
  static constexpr int kQuads = StepValues / 4;
  static constexpr int kChains = (kQuads + Sums::kChain - 1) / Sums::kChain;

  static constexpr std::size_t kPerInputStep = 32 / StepValues;

  using Sum = typename Sums::Sum;
  /// A sub-block's sum. That of a single chain is widened when it is read.
  using Dot = std::conditional_t<kChains == 1, Sum, Quads>;
  QUANTMILL_INLINE static Quads whole(Dot dot) {
    if constexpr (kChains == 1) {
      return Sums::total(dot);
    } else {
      return dot;
    }
  }

  struct Places {
    Byte quad[kSubs];
    Byte short_sum[kSubs];
  };
  static constexpr Places kPlaces = [] {
    Places places = {};
    for (int j = 0; j < kSubs; ++j) {
      places.quad[j] = static_cast<Byte>(place_in_span(j * StepValues) / 4);
      places.short_sum[j] = static_cast<Byte>(place_of_short_sum(j));
    }
    return places;
  }();

  static constexpr int end_of(int chain) {
    return chain + 1 < kChains ? (chain + 1) * Sums::kChain : kQuads;
  }

  template <int N>
  QUANTMILL_INLINE void sum_sub_block(std::size_t j, const InputSpan* inputs,
                                      Dot (&dots)[N][kTileVectors]) const {
    const auto* weights = weights_ + kPlaces.quad[j];
    const Byte* codes = reinterpret_cast<const Byte*>(inputs) + std::size_t{4} * kPlaces.quad[j];
    // g++ would compute each address anew from the index.
    asm("" : "+r"(weights), "+r"(codes));
    QUANTMILL_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      Sum sums[N][kTileVectors];
      for_each<N>(
          [&](int n, int v) { sums[n][v] = kTileBias != 0 ? starts_[j][chain][v] : Sum{}; });
      const int end = end_of(chain);
      QUANTMILL_UNROLL
      for (int q = chain * Sums::kChain; q < end; ++q) {
        const std::size_t quad = place_in_span(4 * q) / 4;
        QUANTMILL_UNROLL
        for (int n = 0; n < N; ++n) {
          const Quads four = Quads{} + read<std::int32_t>(codes + n * sizeof(InputSpan) + 4 * quad);
          Sums::add(sums[n], weights[quad], four);
        }
      }
      for_each<N>([&](int n, int v) {
        if constexpr (kChains == 1) {
          dots[n][v] = sums[n][v];
        } else {
          dots[n][v] = (chain == 0 ? Quads{} : dots[n][v]) + Sums::total(sums[n][v]);
        }
      });
    }
  }

  void find_starts() {
    const auto zeros = as<Quads>(splat(as<std::int32_t>(kTileBias * 0x01010101U)));
    for (int j = 0; j < kSubs; ++j) {
      QUANTMILL_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        typename Sums::Sum sums[kTileVectors] = {};
        const int end = end_of(chain);
        QUANTMILL_UNROLL
        for (int q = chain * Sums::kChain; q < end; ++q) {
          Sums::add(sums, weights_[kPlaces.quad[j] + place_in_span(4 * q) / 4], zeros);
        }
        for_each<1>([&](int /*n*/, int v) { starts_[j][chain][v] = -sums[v]; });
      }
    }
  }

  typename Sums::Weights weights_[64][kTileVectors];
  typename Sums::Sum starts_[kSubs][kChains][kTileVectors];
  F steps_[kSubs < kLanes ? kLanes : kSubs][kTileVectors];
  F bases_[kSubs < kLanes ? kLanes : kSubs][kTileVectors];
  StageSpan stage_;
};

template <class Format>
constexpr Products block_products() {
  static_assert(SpanCodes<Format>::kBytes <= sizeof(PaddedSpan));
  constexpr int kBelow = kCentre<Format> - Format::kRange.least;
  constexpr int kAbove = Format::kRange.most - kCentre<Format>;
  using Sums = decltype(tile_sums<(kBelow > kAbove ? kBelow : kAbove), Format::kStepValues / 4>());
  using Tile = ByteTile<Sums, Format::kStepValues, Format::kHasBase>;
  return {[](const ProductJob& job) noexcept {
            multiply_rows(job, SpanCodes<Format>::kBytes, add_spans<Format>);
          },
          [](const ProductJob& job) noexcept {
            Tile::multiply(job, SpanCodes<Format>::kBytes, stage_span<Format>);
          }};
}

}  // namespace quantmill::QUANTMILL_TARGET
