// The form in which encoders read a panel's R (see quantmill/quant/feedback.h). No file holds it.
//
// Moving errors is a product of matrices, and most of the work of feedback. So between groups of 32
// columns it is done in bytes. The groups follow each other. Each begins with −R within it, as
// floats laid out by carry_index(). Then comes a square for each earlier group, which is 9 lines of
// a 32-bit word for each column j:
//   line 0      the unit of column j in this square, a float
//   line 1 + n  64 + R[i][j] / unit for the four i from 4·n on
#pragma once

#include <cstddef>

#include "quantmill/quant/feedback.h"

namespace quantmill::packed_carry {

inline constexpr std::size_t kInnerBytes = 4 * Feedback::panel_values(Feedback::kGroup);
inline constexpr std::size_t kLineBytes = 4 * Feedback::kGroup;
inline constexpr std::size_t kSquareBytes = 9 * kLineBytes;

/// Where a group begins, which is also the size of a panel of that many groups.
__attribute__((always_inline)) constexpr std::size_t group_at(std::size_t group) noexcept {
  return group * kInnerBytes + group * (group - 1) / 2 * kSquareBytes;
}

/// Where the group begins that has `column` first, or the size of all panels if the rows end there.
constexpr std::size_t column_at(std::size_t column, std::size_t width) noexcept {
  return column / width * group_at(width / Feedback::kGroup) +
         group_at(column % width / Feedback::kGroup);
}

}  // namespace quantmill::packed_carry
