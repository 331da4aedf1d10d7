// The stored scales that hold values on a lattice. The usual searches miss them, since they spread
// the values over all levels.
#pragma once

#include "kernels/fits/lattice.h"
#include "kernels/format.h"

namespace quantmill::QUANTMILL_TARGET {

/// The cheapest candidate of a search, which ends for each lane once the cost is small enough.
template <int Count>
struct Cheapest {
  M open;
  F enough;
  F cost = splat(0x1p127F);
  F choice[Count] = {};

  /// Narrows the search to the lanes that have a further candidate. False if none is left.
  bool goes_on(M possible) {
    open = open & possible;
    return any(open);
  }

  void offer(F other_cost, const F (&other)[Count]) {
    const M better = open & (other_cost < cost);
    cost = select(better, other_cost, cost);
    for (int k = 0; k < Count; ++k) choice[k] = select(better, other[k], choice[k]);
    open = open & (cost > enough);
  }
};

template <class Format>
F block_error(Values in, const typename Format::BlockScales& scales) {
  F sum = zero();
  for (int j = 0; j < Format::kSubs; ++j) {
    sum += error_at<typename Format::Codes, Format::kSub, Format::kHasBase>(
        in + j * Format::kSub, scales.step(j), Format::kHasBase ? scales.base(j) : zero());
  }
  return sum;
}

/// A step that is stored by itself. It may have to be a fraction of the lattice's, or negative.
template <class Format>
F own_step(Values in, const Lattice& lattice, M lanes) {
  using Codes = typename Format::Codes;
  Cheapest<1> best = {lanes, lattice.slack * lattice.slack * splat(4.0F * Format::kSub)};
  // Eight values show whether a step is worth a pass over all.
  const F doubt = lattice.step * lattice.span * splat(4 * kBf16Noise);
  F parts = splat(1.0F);
  do {
    for (int sign = 0; sign < 2 && any(best.open); ++sign) {
      const F step = Format::nearest_step(divide(lattice.step, sign == 0 ? parts : negated(parts)));
      const M likely = best.open & (error_at<Codes, 8>(in, step) <= doubt * doubt);
      if (!any(likely)) continue;
      best.offer(select(likely, error_at<Codes, Format::kSub>(in, step), best.cost), {step});
    }
    parts += splat(1.0F);
  } while (best.goes_on(parts * max(lattice.span, splat(1.0F)) <= splat(float{Codes::kReach})));
  return best.choice[0];
}

/// A binary16 step and base. The base may have to lie some steps below the lowest value.
template <class Format>
void own_line(const Lattice& lattice, M lanes, Scales<1>& out) {
  Cheapest<2> best = {lanes, lattice.slack};
  const F highest = splat(float{Format::Codes::kHigh});
  const F span = max(lattice.span, splat(1.0F));
  for (F parts = splat(1.0F); best.goes_on(parts * span <= highest); parts += splat(1.0F)) {
    const F d = nearest_half(divide(lattice.step, parts));
    // What the rounding of d moves either end by, if the middle stays in place.
    const F drift = fma(negated(d), parts, lattice.step) * span * splat(0.5F);
    const F spare = highest - parts * span;
    for (F below = zero(); any(best.open & (below <= spare)); below += splat(1.0F)) {
      const F base = fma(negated(d), min(below, spare), lattice.low + drift);
      const F m = nearest_half(base);
      best.offer(abs(drift) + abs(m - base), {d, m});
    }
  }
  out.d = best.choice[0];
  out.m = best.choice[1];
  out.offset[0] = splat(1.0F);
}

/// The binary16 number whose multiples, up to `Most`, cost least. It divides one of the anchors.
template <int Most, int Anchors, class Cost>
F common_unit(const F (&anchors)[Anchors], M lanes, F enough, const Cost& cost) {
  Cheapest<1> best = {lanes, enough};
  for (const F anchor : anchors) {
    for (int multiple = 1; multiple <= Most && any(best.open); ++multiple) {
      const F unit = nearest_half(anchor * splat(1 / static_cast<float>(multiple)));
      best.offer(cost(unit, inverse(unit)), {unit});
    }
  }
  return best.choice[0];
}

/// A super-block's d, up to its sign. `enough` is a sum of squared moves, one for each sub-block.
template <class Format>
F common_step(const Lattice* lattices, M lanes, F enough) {
  constexpr int kMost = Format::SubScales::kReach;
  F peak = zero();
  for (int j = 0; j < Format::kSubs; ++j) peak = max(peak, lattices[j].step);
  return common_unit<kMost>({peak}, lanes, enough, [&](F d, F per_d) {
    F sum = zero();
    for (int j = 0; j < Format::kSubs; ++j) {
      const F scale = round_within(lattices[j].step, per_d, 0, 0, kMost);
      const F move = fma(negated(d), scale, lattices[j].step) * lattices[j].span;
      sum = fma(move, move, sum);
    }
    return sum;
  });
}

/// Levels and sub-scales both reach further below zero than above, so every sign is tried.
template <class Format, int Subs>
void choose_signs(Values in, const Lattice* lattices, F size, Scales<Subs>& out) {
  F least = splat(0x1p127F);
  for (int sign = 0; sign < 2; ++sign) {
    const F d = sign == 0 ? size : zero() - size;
    F scales[Subs];
    F error = zero();
    for (int j = 0; j < Subs; ++j) {
      const F ideal = lattices[j].step * inverse(size);
      const F both[2] = {Format::SubScales::near(ideal, 0),
                         Format::SubScales::near(negated(ideal), 0)};
      const auto error_of = [&](F scale) {
        return error_at<typename Format::Codes, Format::kSub>(in + j * Format::kSub, d * scale);
      };
      const F errors[2] = {error_of(both[0]), error_of(both[1])};
      scales[j] = select(errors[1] < errors[0], both[1], both[0]);
      error += min(errors[0], errors[1]);
    }
    const M better = error < least;
    least = min(error, least);
    out.d = select(better, d, out.d);
    for (int j = 0; j < Subs; ++j) out.scale[j] = select(better, scales[j], out.scale[j]);
  }
}

/// The sub-scales under d, then m and the offsets. No base is above zero, and each may lie a few
/// steps further down if its sub-block has levels to spare.
template <class Format, int Subs>
void choose_bases(const Lattice* lattices, M lanes, F enough, Scales<Subs>& out) {
  using SubScales = typename Format::SubScales;
  constexpr int kChoices = 3;
  F depths[Subs][kChoices];
  F deepest[kChoices] = {zero(), zero(), zero()};
  for (int j = 0; j < Subs; ++j) {
    const Lattice& lattice = lattices[j];
    out.scale[j] = SubScales::near(lattice.step * inverse(out.d), 0);
    const F step = out.step(j);
    const F low = fma(lattice.step - step, lattice.span * splat(0.5F), lattice.low);
    const F needed = max(nearest_whole(fma(low, inverse(step), splat(0.45F))), zero());
    const F spare = splat(float{Format::Codes::kHigh}) - lattice.span;
    for (int k = 0; k < kChoices; ++k) {
      depths[j][k] = fma(step, min(needed + splat_small(k), spare), negated(low));
    }
    const M deeper = depths[j][0] > deepest[0];
    for (int k = 0; k < kChoices; ++k) deepest[k] = select(deeper, depths[j][k], deepest[k]);
  }
  const auto choose_offsets = [&](F unit, F per_unit) {
    F sum = zero();
    for (int j = 0; j < Subs; ++j) {
      F least = splat(0x1p60F);
      for (const F depth : depths[j]) {
        const F offset = round_within(depth, per_unit, 0, 0, SubScales::kHigh);
        const F move = abs(fma(negated(unit), offset, depth));
        out.offset[j] = select(move < least, offset, out.offset[j]);
        least = min(move, least);
      }
      sum = fma(least, least, sum);
    }
    return sum;
  };
  const F unit = common_unit<SubScales::kHigh>(deepest, lanes, enough, choose_offsets);
  choose_offsets(unit, inverse(unit));
  out.m = zero() - unit;
}

/// Scales for the blocks whose every sub-block lies on a lattice.
template <class Format>
class LatticeFit {
 public:
  /// `largest` is the largest magnitude in each block. Ordinary blocks fail at the first sub-block.
  QUANTMILL_INLINE LatticeFit(const F* x, F largest) : lanes_(zero() > zero()) {
    if constexpr (Format::kHoldsLattices) {
      const Lattice first =
          find(x, kSubs == 1 ? largest : largest_magnitude<Format::kSub>(x), largest > zero());
      if (any(first.found)) fit(x, first);
    }
  }

  /// Puts these scales into `scales` where they give `in` no more error.
  QUANTMILL_INLINE void improve(Values in, typename Format::BlockScales& scales) {
    if constexpr (Format::kHoldsLattices) {
      if (any(lanes_)) compete(in, scales);
    }
  }

  /// The blocks that lie on a lattice, whichever scales improve() left them.
  QUANTMILL_INLINE M lanes() const { return lanes_; }

 private:
  static constexpr int kSubs = Format::kSubs;

  QUANTMILL_INLINE static Lattice find(const F* x, F largest, M wanted) {
    using Finder = LatticeSearch<Format::Codes::kReach, Format::kSub, Format::kHasBase>;
    return Finder::run(x, largest, wanted);
  }

  __attribute__((noinline)) void fit(const F* x, const Lattice& first) {
    Lattice lattices[kSubs] = {first};
    F enough = first.slack * first.slack;
    for (int j = 1; j < kSubs; ++j) {
      const F* sub = x + j * Format::kSub;
      lattices[j] = find(sub, largest_magnitude<Format::kSub>(sub), lattices[j - 1].found);
      if (!any(lattices[j].found)) return;
      enough = fma(lattices[j].slack, lattices[j].slack, enough);
    }
    lanes_ = lattices[kSubs - 1].found;

    F even[Format::kValues];
    for (F& weight : even) weight = splat(1.0F);
    const Values in = {x, even};
    for (int j = 0; j < kSubs; ++j) scales_.scale[j] = scales_.offset[j] = splat(1.0F);
    if constexpr (HasSubScales<Format>) {
      scales_.d = common_step<Format>(lattices, lanes_, enough);
      if constexpr (Format::kHasBase) {
        choose_bases<Format>(lattices, lanes_, enough, scales_);
      } else {
        choose_signs<Format>(in, lattices, scales_.d, scales_);
      }
    } else if constexpr (Format::kHasBase) {
      own_line<Format>(first, lanes_, scales_);
    } else if constexpr (kSubs == 1) {
      scales_.d = own_step<Format>(in, first, lanes_);
    } else {
      scales_.d = splat(1.0F);
      for (int j = 0; j < kSubs; ++j) {
        scales_.scale[j] = own_step<Format>(in + j * Format::kSub, lattices[j], lanes_);
      }
    }
  }

  __attribute__((noinline)) void compete(Values in, typename Format::BlockScales& scales) {
    const M better = lanes_ & (block_error<Format>(in, scales_) <= block_error<Format>(in, scales));
    scales.d = select(better, scales_.d, scales.d);
    scales.m = select(better, scales_.m, scales.m);
    for (int j = 0; j < kSubs; ++j) {
      scales.scale[j] = select(better, scales_.scale[j], scales.scale[j]);
      if constexpr (Format::kHasBase) {
        scales.offset[j] = select(better, scales_.offset[j], scales.offset[j]);
      }
    }
  }

  M lanes_;
  typename Format::BlockScales scales_;
};

}  // namespace quantmill::QUANTMILL_TARGET
