// Exact dot products of bytes, by the shortest way that a target has for codes of a given size.
// Inputs are from −127 to 127.
#pragma once

#include <type_traits>

#include "simd/pieces.h"

namespace quantmill::QUANTMILL_TARGET {

inline constexpr int kMostInput = 127;

/// The products of `Count` vectors, for codes from `Least` to `Most`. quad_sums() of the result has
/// in each lane the sum for that lane's bytes.
template <int Least, int Most, int Count, class Ints = FewInts>
QUANTMILL_INLINE auto byte_products(B (&codes)[Count], B (&inputs)[Count]) {
  constexpr bool kInShorts =
      !kHasQuadProducts && 2 * Count * kMostInput * (Most > -Least ? Most : -Least) <= INT16_MAX;
  std::conditional_t<kInShorts, Shorts, Ints> sums = {};
  QUANTMILL_UNROLL
  for (int k = 0; k < Count; ++k) {
    if constexpr (Least < 0) make_factors<Least>(codes[k], inputs[k]);
    if constexpr (kHasQuadProducts) {
      sums = add_quad_products(sums, as<Ints>(codes[k]), as<Ints>(inputs[k]));
    } else if constexpr (kInShorts) {
      sums += pair_products(codes[k], inputs[k]);
    } else {
      sums += widen_pairs(pair_products(codes[k], inputs[k]));
    }
  }
  return sums;
}

QUANTMILL_INLINE FewInts quad_sums(FewInts products) { return products; }
QUANTMILL_INLINE FewInts quad_sums(Shorts products) { return widen_pairs(products); }

/// A tile has this many vectors of rows, and meets this many inputs at a time: as many running sums
/// as the registers hold.
inline constexpr int kTileVectors = 2;
inline constexpr int kTileInputs = kHasQuadProducts ? 8 : 4;
inline constexpr int kFloatTileInputs = kHasQuadProducts ? 8 : 6;

// In a tile, each lane holds four signed levels of a row of its own, and all lanes meet the same
// four inputs. A kind of running sum has
//   Weights, weights_of(levels)   the form in which the levels are kept,
//   Sum, add(sums, weights, inputs) for all of the tile's vectors, total(sum), and
//   kChain                        how often one may add before taking the total.
// A sum starts from minus what inputs of zero would add to it, and may wrap around on its way.

/// What is added to each input of a tile, since x86 wants one factor unsigned.
inline constexpr Byte kTileBias = kUnsignedFirst ? 128 : 0;

/// Adds term(v) to each of the tile's sums. With all products before all sums, Zen 3 is a tenth
/// faster.
template <class Sum, class Term>
QUANTMILL_INLINE void add_terms(Sum* sums, const Term& term) {
  Sum terms[kTileVectors];
  QUANTMILL_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    terms[v] = settled(term(v));
  }
  QUANTMILL_UNROLL
  for (int v = 0; v < kTileVectors; ++v) sums[v] = settled(sums[v] + terms[v]);
}

template <class Vector>
struct QuadSums {
  static constexpr int kChain = 8;
  using Weights = Vector;
  using Sum = Vector;

  QUANTMILL_INLINE static Weights weights_of(Vector levels) { return levels; }
  QUANTMILL_INLINE static void add(Sum* sums, const Weights* weights, Vector inputs) {
    QUANTMILL_UNROLL
    for (int v = 0; v < kTileVectors; ++v) sums[v] = add_quad_products(sums[v], inputs, weights[v]);
  }
  QUANTMILL_INLINE static Vector total(Sum sum) { return sum; }
};

/// Sums in 16 bits, which saves a multiplication for each vector.
template <class Vector, int Chain>
struct PairSums {
  static constexpr int kChain = Chain;
  using Weights = B;
  using Sum = Shorts;

  QUANTMILL_INLINE static Weights weights_of(Vector levels) { return as<B>(levels); }
  QUANTMILL_INLINE static void add(Sum* sums, const Weights* weights, Vector inputs) {
    add_terms(sums, [&](int v) { return pair_products(as<B>(inputs), weights[v]); });
  }
  QUANTMILL_INLINE static Vector total(Sum sum) { return widen_pairs(sum); }
};

/// For levels above 64, whose products with biased inputs would saturate. Their magnitudes become
/// the unsigned factor. One exclusive or removes the bias and, for a negative level, turns x into
/// −x − 1; the start of the sum makes up for the 1.
template <class Vector>
struct FlippedSums {
  static constexpr int kChain = 8;
  struct Weights {
    B magnitudes;
    B flips;
  };
  using Sum = Vector;

  QUANTMILL_INLINE static Weights weights_of(Vector levels) {
    const B minus = as<B>(as<SignedB>(levels) < 0);
    return {(as<B>(levels) ^ minus) - minus, minus ^ kTileBias};
  }
  QUANTMILL_INLINE static void add(Sum* sums, const Weights* weights, Vector inputs) {
    add_terms(sums, [&](int v) {
      return widen_pairs(pair_products(weights[v].magnitudes, as<B>(inputs) ^ weights[v].flips));
    });
  }
  QUANTMILL_INLINE static Vector total(Sum sum) { return sum; }
};

/// The running sum for up to `Length` vectors of levels whose magnitudes are at most `Reach`.
template <int Reach, int Length>
auto tile_sums() {
  constexpr int kChain = INT16_MAX / (2 * kMostInput * Reach);
  if constexpr (kHasQuadProducts) {
    return QuadSums<Quads>();
  } else if constexpr (kUnsignedFirst && Reach > 64) {
    return FlippedSums<Quads>();
  } else {
    return PairSums<Quads, (kChain < Length ? kChain : Length)>();
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
