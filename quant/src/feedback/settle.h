// Rounding one sub-block with error feedback. That moves its values, so which stored scales happen
// to suit them shows only by trying.
#pragma once

#include "feedback/carry.h"
#include "kernels/fits/codebook.h"
#include "kernels/fits/offset.h"
#include "kernels/format.h"

namespace quantmill::QUANTMILL_TARGET {

/// All that decodes one sub-block, as in Scales.
struct SubBlockScales {
  F d;
  F m;
  F scale;
  F offset;
};

/// For a block with one scale: `fitted`, then the storable scales on either side of it, with the
/// middle of the levels kept in place.
template <class Format>
void propose_neighbours(const SubBlockScales& fitted, int count, SubBlockScales* out) {
  // A notch moves the outermost level by about a quarter of a step.
  constexpr float kNotch = 0.5F / static_cast<float>(1 << (8 * Format::kBytes / Format::kValues));
  out[0] = fitted;
  for (int k = 1; k < count; ++k) {
    SubBlockScales& next = out[k] = fitted;
    const F notches = splat_small(k % 2 == 1 ? (k + 1) / 2 : -k / 2);
    next.d = nearest_half(fitted.d * fma(notches, splat(kNotch), splat(1.0F)));
    if constexpr (Format::kHasBase) {
      next.m = nearest_half(fma(fitted.d - next.d, splat(Format::Codes::kHigh * 0.5F), fitted.m));
    }
  }
}

/// For a sub-block whose values have moved since `fitted` was found: the likeliest scales under the
/// same d and m, after a further search.
template <class Format>
void propose_refitted(Values in, const Search& search, const SubBlockScales& fitted, int count,
                      SubBlockScales* out) {
  const F step = fitted.d * fitted.scale;
  if constexpr (Format::kHasBase) {
    const F ceiling = select(fitted.m > zero(), splat(kNoCeiling), zero());
    const Line earlier = {step, fitted.m * fitted.offset};
    const LineFit fit = fit_line<Format>(in, range_of<Format::kSub>(in.x), ceiling,
                                         {search.starts, 0, 0, 0}, &earlier);
    const F per_d = inverse(fitted.d);
    const F per_m = inverse(fitted.m);
    for (int k = 0; k < count; ++k) {
      const auto [scale, offset] = stored_line<Format>(fit, fitted.d, per_d, per_m, k);
      out[k] = {fitted.d, fitted.m, scale, offset};
    }
  } else {
    StepFit fit;
    if constexpr (Format::Codes::kGroup > 1) {
      CodebookSubBlock<Format> sub_block;
      sub_block.start(in, search.starts, &step);
      sub_block.search(in);
      fit = sub_block.fit(in);
    } else {
      fit = fit_step<typename Format::Codes, Format::kSub>(in, Format::kStarts, search, &step);
    }
    const F ideal = fit.step * inverse(fitted.d * splat(Format::kUnit));
    for (int k = 0; k < count; ++k) {
      out[k] = {fitted.d, zero(), splat(Format::kUnit) * Format::SubScales::near(ideal, k), zero()};
    }
  }
}

/// A sub-block, rounded with feedback inside it under several scales at once. Each value waits for
/// the one before it, so one try alone would leave the processor mostly idle.
template <class Codes, int Count, int Tries>
struct Roundings {
  F levels[Count][Tries];
  F errors[Count][Tries];
  F costs[Tries];

  __attribute__((noinline)) void make(Values in, const SubBlockScales* scales, InnerFactors factors,
                                      const float* pivots) {
    constexpr int kBatch = Codes::kGroup > 1 ? Codes::kGroup : Tries > 1 ? 2 : 8;
    constexpr std::size_t kStride = InnerFactors::kStride;
    F per_step[Tries];
    F back[Tries];
    F base[Tries];
    for (int t = 0; t < Tries; ++t) {
      const F step = scales[t].d * scales[t].scale;
      per_step[t] = inverse(step);
      back[t] = negated(step);
      base[t] = scales[t].m * scales[t].offset;
      costs[t] = zero();
    }
#pragma GCC unroll 1
    for (int first = 0; first < Count; first += kBatch) {
      F x[Tries][kBatch];
      QUANTMILL_UNROLL
      for (int t = 0; t < Tries; ++t) {
        QUANTMILL_UNROLL
        for (int j = 0; j < kBatch; ++j) x[t][j] = in.x[first + j] - base[t];
      }
      const Byte* row = factors.at(0, first);
      for (int i = 0; kBatch < Count && i < first; ++i, row += kStride) {
        QUANTMILL_UNROLL
        for (int t = 0; t < Tries; ++t) {
          const F error = as<F>(settled(as<Quads>(errors[i][t])));
          QUANTMILL_UNROLL
          for (int j = 0; j < kBatch; ++j) {
            x[t][j] = fma(error, splat(read<float>(row + j * sizeof(float))), x[t][j]);
          }
        }
      }
      F chosen[Tries][kBatch];
#pragma GCC unroll 8
      for (int i = 0; i < kBatch; ++i, row += kStride) {
        QUANTMILL_UNROLL
        for (int t = 0; t < Tries; ++t) {
          if (i % Codes::kGroup == 0) {
            Codes::nearest(x[t] + i, in.w + first + i, per_step[t], chosen[t] + i);
          }
          levels[first + i][t] = chosen[t][i];
          const F error = errors[first + i][t] = fma(chosen[t][i], back[t], x[t][i]);
          costs[t] = fma(error * splat(pivots[first + i]), error, costs[t]);
#pragma GCC unroll 8
          for (int j = i + 1; j < kBatch; ++j) {
            const Byte* factor =
                kBatch > Feedback::kStrip ? factors.at(i, j) : row + j * sizeof(float);
            x[t][j] = fma(error, splat(read<float>(factor)), x[t][j]);
          }
        }
      }
    }
  }
};

/// Rounds a sub-block under each of `count` scales, a multiple of `Tries`, and keeps the cheapest.
template <class Codes, int Count, int Tries>
SubBlockScales settle(Values in, InnerFactors factors, const float* pivots,
                      const SubBlockScales* tried, int count, F* levels, F* errors) {
  SubBlockScales best = tried[0];
  F least = zero();
  for (int done = 0; done < count; done += Tries, tried += Tries) {
    Roundings<Codes, Count, Tries> made;
    made.make(in, tried, factors, pivots);
    if (done == 0) least = made.costs[0];
    M better[Tries];
    QUANTMILL_UNROLL
    for (int t = 0; t < Tries; ++t) {
      better[t] = made.costs[t] < least;
      least = select(better[t], made.costs[t], least);
      best = {select(better[t], tried[t].d, best.d), select(better[t], tried[t].m, best.m),
              select(better[t], tried[t].scale, best.scale),
              select(better[t], tried[t].offset, best.offset)};
    }
    const auto keep = [&](const F(&each)[Count][Tries], F* kept) QUANTMILL_INLINED {
      for (int i = 0; i < Count; ++i) {
        F value = done == 0 ? each[i][0] : select(better[0], each[i][0], kept[i]);
        QUANTMILL_UNROLL
        for (int t = 1; t < Tries; ++t) value = select(better[t], each[i][t], value);
        kept[i] = value;
      }
    };
    keep(made.levels, levels);
    keep(made.errors, errors);
  }
  return best;
}

}  // namespace quantmill::QUANTMILL_TARGET
