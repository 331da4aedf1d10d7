// What an encoder needs to make up for one column's rounding error in the columns after it.
//
// The method is that of GPTQ (Frantar et al., 2022) and LDLQ (Chee et al., 2023). Let H hold the
// second moments of a matrix's inputs, in the order of rounding, and let H⁻¹ = Rᵀ·D⁻¹·R with R unit
// upper triangular and D diagonal. When column i is rounded with the error e, each later column j
// moves by −e·R[i][j]. The matrix's output then has the squared error Σ D[i]·e[i]².
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "quantmill/tensor/bytes.h"
#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// R and D for one matrix. A row is cut into panels of `width` columns, the last perhaps narrower,
/// and errors move only within a panel. Columns are counted in the order of rounding.
struct Feedback {
  static constexpr std::size_t kGroup = 32;
  static constexpr std::size_t kStrip = 16;
  static constexpr std::size_t kMaxWidth = 65536;
  static constexpr float kMaxPivot = 0x1p64F;

  /// A multiple of 256, at most kMaxWidth.
  std::size_t width = 0;
  /// For each panel, its groups of 32 columns in the order of rounding, numbered from its start.
  /// Where 256 divides the row, the eight groups of a block of 256 follow each other.
  std::span<const std::int32_t> order = {};
  /// D: how much an error counts in each column, after the later ones have made up for it.
  std::span<const float> pivots = {};
  /// The same where the 8 columns of a codebook entry are rounded at once.
  std::span<const float> joint_pivots = {};
  /// Each panel's R, laid out by carry_index(). The values are finite.
  std::span<const float> carry = {};
  /// The result of pack_carry(). If it is given, `carry` is not read. Otherwise each call packs
  /// that anew, which takes as long as encoding ten rows or so.
  std::span<const std::byte> packed_carry = {};

  /// Where R[i][j] lies among a panel's values, for i ≤ j. The columns form strips of 16, and a
  /// strip holds the rows from the first down to its own last column.
  static constexpr std::size_t carry_index(std::size_t i, std::size_t j) noexcept {
    return panel_values(j / kStrip * kStrip) + i * kStrip + j % kStrip;
  }
  /// How many values of `carry` a panel of this many columns has.
  static constexpr std::size_t panel_values(std::size_t columns) noexcept {
    return columns * (columns + kStrip) / 2;
  }
  static constexpr std::size_t carry_values(std::size_t row_length, std::size_t width) noexcept {
    return row_length / width * panel_values(width) + panel_values(row_length % width);
  }

  /// Throws kMalformed unless the sizes, the order and the pivots suit rows of this length.
  void check(std::size_t row_length) const;
  void check_without_carry(std::size_t row_length) const;
};

/// A carry of F32 or F16 in the form that encoders read, which has about 1.2 bytes for each value
/// and is not meant for files. Values that are lacking at its end count as zeros. Throws kMalformed
/// if there are too many, or the width is not allowed.
Bytes pack_carry(DType type, std::span<const std::byte> carry, std::size_t row_length,
                 std::size_t width);

}  // namespace quantmill
