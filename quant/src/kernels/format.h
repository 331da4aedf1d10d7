// What a block format provides, with the defaults.
#pragma once

#include "kernels/block.h"
#include "kernels/unpack.h"

namespace quantmill::QUANTMILL_TARGET {

/// The base of a format with sub-blocks of `Sub` values and binary16 fields at the bytes `Halves`.
/// A format adds
///   Codes                         its set of levels (codes.h),
///   kSearch                       its column of the effort table,
///   decode(block, out)            for one block, or else
///   unpack(block) and decode(block, unpacked, out), which run some blocks apart (unpack.h),
///   fit(in, search, scales)       which finds the stored scales, and
///   pack(scales, levels, packer)  which lays out the bytes.
/// Between fit and pack, the encoder chooses the levels for those scales.
template <DType Type, int Sub, int... Halves>
struct BlockFormat {
  static constexpr DType kType = Type;
  static constexpr int kValues = block_values(Type);
  static constexpr int kBytes = block_bytes(Type);
  static constexpr int kSub = Sub;
  static constexpr int kSubs = kValues / Sub;
  using BlockScales = Scales<kSubs>;

  /// Another column of the effort table for input without importance, or null.
  static constexpr Search EffortRow::*kUnweightedSearch = nullptr;
  /// Whether, without importance, errors in a block's large values count more. It lowers KLD for
  /// the four-bit types that have no offset, where least squares clips most, and for no others.
  static constexpr bool kFavoursLargeValues = false;
  /// Whether fit() sets m and the offsets.
  static constexpr bool kHasBase = false;
  /// Whether d and m may be any binary16 numbers, so that they can be fitted to the chosen levels.
  static constexpr bool kFreeScale = true;
  /// Whether the encoder looks for evenly spaced values (lattice.h). The levels must be whole
  /// numbers.
  static constexpr bool kHoldsLattices = false;
  /// Runners on GPUs decode to binary16, so nothing larger may be stored.
  static constexpr float kLargest = kLargestHalf;
  /// A factor between d × sub-scale and the step.
  static constexpr float kUnit = 1;

  /// The nearest step that can be stored, in a format without SubScales.
  static F nearest_step(F step) { return nearest_half(step); }

  static bool is_finite([[maybe_unused]] const Byte* block) {
    return (is_finite_half(read<std::uint16_t>(block + Halves)) && ...);
  }
};

template <class Format>
concept HasSubScales = requires {
  typename Format::SubScales;
};

}  // namespace quantmill::QUANTMILL_TARGET
