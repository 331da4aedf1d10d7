// What a block format provides, with the defaults.
#pragma once

#include "kernels/block.h"
#include "kernels/unpack.h"

namespace quantmill::QUANTMILL_TARGET {

/// A block's codes are bytes from `least` to `most`, and value = step × (code − zero) + base.
struct CodeRange {
  int least;
  int most;
  int zero = 0;
};

/// Starts that a search for the least error has placed one by one, on heavy-tailed noise and on
/// real rows. Each is the level of the peak or, in a format with a base, the insets of both ends.
struct PickedStarts {
  int count = 0;
  float at[16] = {};
};

/// The base of a format with sub-blocks of `Sub` values and binary16 fields at the bytes `Halves`.
/// A format adds
///   kRange, codes(pieces)         its codes as bytes, and
///   steps(block, j), bases(...)   for kFew sub-blocks from j on, if they are not plain binary16.
/// One with a codebook first finds its LookUps by look_ups(block), and has codes(found, pieces). If
/// these are magnitudes, sign_bytes(found, pieces) is what with_signs() needs for them.
/// Decoding and multiplying are written over these. To decode by a shorter way than through bytes,
/// it may add
///   decode(block, out)            for one block, or else
///   unpack(block) and decode(block, unpacked, out), which run some blocks apart (decoder.h).
/// For the encoder it adds
///   Codes                         its set of levels (codes.h),
///   kSearch                       its column of the effort table,
///   fit(in, search, scales)       which finds the stored scales, unless it has a codebook, and
///   pack(scales, levels, packer)  which lays out the bytes.
/// Between fit and pack, the encoder chooses the levels for those scales. A format with one
/// scale for 32 values may add kQuickStarts (fits/quick.h), which replace its narrow searches.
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
  /// Another column for input with error feedback, or null.
  static constexpr Search EffortRow::*kFeedbackSearch = nullptr;
  static constexpr PickedStarts kPicked = {};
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

  /// Steps and bases are given for this many values each, so a longer sub-block repeats its own.
  /// Their index counts on through the blocks that follow, up to 256 values.
  static constexpr int kStepValues = Sub == 16 ? 16 : 32;
  static_assert(Sub % kStepValues == 0);
  static constexpr int kHalfAt[sizeof...(Halves) + 2] = {Halves..., 0, 0};

  QUANTMILL_INLINE static F steps(const Byte* blocks, int j) { return halves<0>(blocks, j); }
  QUANTMILL_INLINE static F bases(const Byte* blocks, int j) { return halves<1>(blocks, j); }

  template <int Which>
  QUANTMILL_INLINE static F halves(const Byte* blocks, int j) {
    const auto block = [&](std::size_t k) {
      return blocks + (j + k) * kStepValues / kValues * kBytes;
    };
    if constexpr (kValues == 256) {
      return half_at(blocks + kHalfAt[Which]);
    } else if constexpr (kValues == 32 && kHalfAt[0] == 0 && sizeof...(Halves) == 1) {
      return strided_halves<kBytes>(block(0));
    } else if constexpr (kValues == 32 && sizeof...(Halves) == 2 && kHalfAt[1] == kHalfAt[0] + 2) {
      return strided_half_pairs<kBytes, Which>(block(0) + kHalfAt[0]);
    } else {
      return gather_halves([&](std::size_t k) { return block(k) + kHalfAt[Which]; });
    }
  }

  static bool is_finite([[maybe_unused]] const Byte* block) {
    return (is_finite_half(read<std::uint16_t>(block + Halves)) && ...);
  }
};

template <class Format>
concept HasSubScales = requires {
  typename Format::SubScales;
};

}  // namespace quantmill::QUANTMILL_TARGET
