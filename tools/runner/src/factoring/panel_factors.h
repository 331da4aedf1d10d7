// Between a panel's Cholesky factor and the arrays of Feedback.
//
// With the columns in the reverse order of rounding, H = L·Lᵀ is an ordinary Cholesky factoring, D
// is the square of L's diagonal, and R is the inverse of L once that diagonal is divided out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace quantmill {

/// Where each column of a panel lies in that order, given Feedback's order of its groups.
std::vector<std::size_t> reversed_places(std::span<const std::int32_t> order);

/// Uses up `factor`. The pivots are in units of the damping. False if they are past the limit.
bool write_panel_factors(std::span<float> factor, double damping, std::span<float> pivots,
                         std::span<float> joint_pivots, std::span<float> carry);

/// L for moments in units of the damping, with zeros above its diagonal.
std::vector<float> read_panel_factors(std::span<const float> pivots, std::span<const float> carry);

}  // namespace quantmill
