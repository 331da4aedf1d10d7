// Moving columns by the rounding errors of earlier ones, through a packed R (packed_carry.h).
//
// Each 32 factors or errors are rounded to bytes in a unit of their own. That adds about a ten
// thousandth to the squared error of the output, and takes a third of the time of floats.
#pragma once

#include "kernels/tile.h"
#include "packed_carry.h"
#include "simd/byte_sums.h"

namespace quantmill::QUANTMILL_TARGET {

inline constexpr int kCarryGroup = Feedback::kGroup;
inline constexpr int kCarryQuads = kCarryGroup / 4;
inline constexpr int kFactorBias = 64;

/// How large 32 numbers may be as bytes: each one, and the root of their sum of squares.
struct ByteLimits {
  float each;
  float length;
};
inline constexpr ByteLimits kFactorLimits = {kFactorBias - 1, 126};
inline constexpr ByteLimits kErrorLimits = {127, 253};
// No product of two vectors exceeds that of their lengths, and rounding adds at most 2 to the
// length of the 16 numbers that share a sum.
static_assert((kFactorLimits.length + 2) * (kErrorLimits.length + 2) < INT16_MAX);

/// Rounds number(0) to number(31) to bytes plus `bias`, and returns their unit.
template <class Number>
QUANTMILL_INLINE F round_to_bytes(const Number& number, ByteLimits limits, float bias, I* quads) {
  I largest = bits(splat(0x1p-60F));
  F squares[4] = {zero(), zero(), zero(), zero()};
  QUANTMILL_UNROLL
  for (int i = 0; i < kCarryGroup; ++i) {
    largest = max(largest, bits(abs(number(i))));
    squares[i % 4] = fma(number(i), number(i), squares[i % 4]);
  }
  const F length = square_root((squares[0] + squares[1]) + (squares[2] + squares[3]));
  const F unit = from_bits(max(bits(from_bits(largest) * splat(1 / limits.each)),
                               bits(length * splat(1 / limits.length))));
  const F per_unit = divide(splat(1.0F), unit);
  const auto rounded = [&](int i) {
    return bits(fma(number(i), per_unit, splat(kRounder + bias)));
  };
  QUANTMILL_UNROLL
  for (int i = 0; i < kCarryGroup; i += 4) {
    quads[i / 4] = byte_quad({rounded(i), rounded(i + 1), rounded(i + 2), rounded(i + 3)});
  }
  return unit;
}

/// Packs one group, given its two strips.
inline void pack_carry_group(const float* strips, std::size_t group, Byte* out) noexcept {
  constexpr std::size_t kStrip = Feedback::kStrip;
  Byte* inner = out;
  for (std::size_t column = 0; column < kCarryGroup; column += kStrip) {
    Byte* square = out + packed_carry::kInnerBytes + sizeof(float) * column;
    for (std::size_t earlier = 0; earlier < group; ++earlier) {
      for (std::size_t j = 0; j < kStrip; j += kLanes) {
        I quads[kCarryQuads];
        Byte* line = square + sizeof(float) * j;
        write(line, round_to_bytes([&](int i) { return load(strips + i * kStrip + j); },
                                   kFactorLimits, kFactorBias, quads));
        QUANTMILL_UNROLL
        for (const I quad : quads) write(line += packed_carry::kLineBytes, quad);
      }
      strips += kCarryGroup * kStrip;
      square += packed_carry::kSquareBytes;
    }
    for (std::size_t k = 0; k < (column + kStrip) * kStrip; k += kLanes) {
      write(inner, negated(load(strips)));
      inner += sizeof(F);
      strips += kLanes;
    }
  }
}

/// The errors of a job's rows in one group of columns.
struct GroupErrors {
  float units[kFeedbackRows];
  std::int32_t starts[kFeedbackRows];  ///< What cancels the factors' bias.
  std::int32_t quads[kCarryQuads][kFeedbackRows];
};
static_assert(sizeof(GroupErrors) <= kCarryGroup * kFeedbackScratchPerColumn);

/// How far one row moves in a group of columns.
struct RowMoves {
  F at[kCarryGroup / kLanes];
};

/// −R within a group, or within its second half.
struct InnerFactors {
  const Byte* group;
  int first;

  /// For i < j. The factors of the next i follow after kStride bytes.
  QUANTMILL_INLINE const Byte* at(int i, int j) const {
    return group + 4 * Feedback::carry_index(first + i, first + j);
  }
  static constexpr std::size_t kStride = 4 * Feedback::kStrip;
};

/// One panel's R, and the rounding errors of its columns so far.
class Carry {
 public:
  QUANTMILL_INLINE explicit Carry(const FeedbackJob& job)
      : packed_(job.packed_carry), errors_(static_cast<GroupErrors*>(job.scratch)) {}

  /// Counted from column `first`, where a sub-block begins.
  QUANTMILL_INLINE InnerFactors inner(int first) const {
    return {group_at(first / kCarryGroup), first % kCarryGroup};
  }

  /// −R[i][j], for any i < j. It is slow.
  float factor(int i, int j) const {
    const int first = j / kCarryGroup * kCarryGroup;
    if (i >= first) return read<float>(inner(first).at(i - first, j - first));
    const Byte* column = square_at(i / kCarryGroup, j / kCarryGroup) + sizeof(float) * (j - first);
    const Byte code = column[(1 + i % kCarryGroup / 4) * packed_carry::kLineBytes + i % 4];
    return read<float>(column) * static_cast<float>(kFactorBias - code);
  }

  /// Keeps the errors of a group's columns in the kLanes rows from `row` on.
  __attribute__((noinline)) void record(int group, int row, const F* errors) const {
    GroupErrors& kept = errors_[group];
    I quads[kCarryQuads];
    write(kept.units + row,
          round_to_bytes([&](int i) { return negated(errors[i]); }, kErrorLimits, 0, quads));
    ByteSum biases(splat(0));
    QUANTMILL_UNROLL
    for (int n = 0; n < kCarryQuads; ++n) {
      write(kept.quads[n] + row, quads[n]);
      biases.add(splat(kFactorBias * 0x01010101), quads[n]);
    }
    write(kept.starts + row, biases.opposite());
  }

  /// How the errors of the groups from `from` up to `to` move a group, in `count` rows from `row`
  /// on. Both are multiples of kLanes.
  __attribute__((noinline)) void sum(int from, int to, int group, int row, int count,
                                     RowMoves* moves) const {
    for (int k = 0; k < count; ++k) {
      QUANTMILL_UNROLL
      for (F& move : moves[k].at) move = zero();
    }
    for (; from < to; ++from) {
      const Byte* square = square_at(from, group);
      for (int k = 0; k < count; k += kRows) {
#pragma GCC unroll 1
        for (int v = 0; v < kCarryGroup / kLanes; v += kVectors) {
          add_tile(square + v * sizeof(I), errors_[from], row + k, moves + k, v);
        }
      }
    }
  }

  /// Moves a group's columns, which x holds, by the sums of kLanes rows.
  __attribute__((noinline)) static void move(const RowMoves* moves, F* x) {
    const float* rows[kLanes];
    QUANTMILL_UNROLL
    for (int k = 0; k < kLanes; ++k) rows[k] = reinterpret_cast<const float*>(moves[k].at);
    for (int first = 0; first < kCarryGroup; first += kLanes) {
      F sums[kLanes];
      load_transposed(rows, first, sums);
      QUANTMILL_UNROLL
      for (int i = 0; i < kLanes; ++i) x[first + i] = storable(x[first + i] + sums[i]);
    }
  }

  /// Moves the second half of the group from column `first` on by the errors of its first half.
  void move_within(int first, const F* errors, F* x) const {
    constexpr int kHalf = kCarryGroup / 2;
    constexpr int kSums = 8;
    for (int j = 0; j < kHalf; j += kSums) {
      F sums[kSums];
      QUANTMILL_UNROLL
      for (int k = 0; k < kSums; ++k) sums[k] = x[j + k];
      const Byte* factors = inner(first).at(0, kHalf + j);
      for (int i = 0; i < kHalf; ++i, factors += InnerFactors::kStride) {
        QUANTMILL_UNROLL
        for (int k = 0; k < kSums; ++k) {
          sums[k] = fma(errors[i], splat(read<float>(factors + k * sizeof(float))), sums[k]);
        }
      }
      QUANTMILL_UNROLL
      for (int k = 0; k < kSums; ++k) x[j + k] = storable(sums[k]);
    }
  }

 private:
  /// As many running sums as leave a few registers free.
  static constexpr int kVectors = 2;
  static constexpr int kRows = kLanes == 16 ? 8 : 4;

  QUANTMILL_INLINE const Byte* group_at(int group) const {
    return packed_ + packed_carry::group_at(group);
  }

  QUANTMILL_INLINE const Byte* square_at(int earlier, int group) const {
    return group_at(group) + packed_carry::kInnerBytes + earlier * packed_carry::kSquareBytes;
  }

  /// Values stay where formats can hold them, whatever the factors are.
  QUANTMILL_INLINE static F storable(F value) {
    return times_sign(from_bits(min(bits(abs(value)), bits(splat(kLargestHalf)))), value);
  }

  /// Inlined, g++ would keep the errors of neighbouring tiles on the stack.
  __attribute__((noinline)) static void add_tile(const Byte* square, const GroupErrors& errors,
                                                 int row, RowMoves* moves, int first_vector) {
    ByteSum sums[kRows][kVectors];
    QUANTMILL_UNROLL
    for (int k = 0; k < kRows; ++k) {
      QUANTMILL_UNROLL
      for (ByteSum& sum : sums[k]) sum = ByteSum(splat((errors.starts + row)[k]));
    }
    QUANTMILL_UNROLL
    for (int n = 0; n < kCarryQuads; ++n) {
      const Byte* line = square + (1 + n) * packed_carry::kLineBytes;
      I factors[kVectors];
      QUANTMILL_UNROLL
      for (int v = 0; v < kVectors; ++v) factors[v] = read<I>(line + v * sizeof(I));
      QUANTMILL_UNROLL
      for (int k = 0; k < kRows; ++k) {
        const I quad = splat((errors.quads[n] + row)[k]);
        QUANTMILL_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[k][v].add(factors[v], quad);
      }
    }
    QUANTMILL_UNROLL
    for (int k = 0; k < kRows; ++k) {
      const F row_unit = splat((errors.units + row)[k]);
      QUANTMILL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        F& move = moves[k].at[first_vector + v];
        move = fma(to_float(sums[k][v].total()), row_unit * read<F>(square + v * sizeof(F)), move);
      }
    }
  }

  const Byte* packed_;
  GroupErrors* errors_;
};

}  // namespace quantmill::QUANTMILL_TARGET
