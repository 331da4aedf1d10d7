#include "factoring/panel_factors.h"

#include <algorithm>
#include <cmath>

#include "linear_algebra.h"
#include "quantmill/quant/feedback.h"

namespace quantmill {
namespace {

/// For i ≤ j in the order of rounding.
std::size_t reversed_index(std::size_t i, std::size_t j, std::size_t size) {
  return (size - 1 - j) * size + (size - 1 - i);
}

}  // namespace

std::vector<std::size_t> reversed_places(std::span<const std::int32_t> order) {
  constexpr std::size_t kColumns = Feedback::kGroup;
  std::vector<std::size_t> places(order.size() * kColumns);
  for (std::size_t i = 0; i < places.size(); ++i)
    places[order[i / kColumns] * kColumns + i % kColumns] = places.size() - 1 - i;
  return places;
}

bool write_panel_factors(std::span<float> factor, double damping, std::span<float> pivots,
                         std::span<float> joint_pivots, std::span<float> carry) {
  const std::size_t size = pivots.size();
  const auto at = [&](std::size_t i, std::size_t j) -> float& {
    return factor[reversed_index(i, j, size)];
  };
  for (std::size_t i = 0; i < size; ++i) {
    double joint = 0;
    for (std::size_t j = i; j / 8 == i / 8; ++j) joint += double{at(i, j)} * at(i, j);
    pivots[i] = static_cast<float>(double{at(i, i)} * at(i, i) / damping);
    joint_pivots[i] = static_cast<float>(joint / damping);
  }
  for (std::size_t j = 0; j < size; ++j) {
    const float inverse = 1 / at(j, j);
    for (std::size_t i = 0; i < j; ++i) at(i, j) *= inverse;
    at(j, j) = 1;
  }
  if (!invert_unit_triangle(factor, size)) return false;
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i <= j; ++i) carry[Feedback::carry_index(i, j)] = at(i, j);
  }
  return std::ranges::max(joint_pivots) <= Feedback::kMaxPivot;
}

std::vector<float> read_panel_factors(std::span<const float> pivots, std::span<const float> carry) {
  const std::size_t size = pivots.size();
  std::vector<float> factor(size * size);
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i < j; ++i)
      factor[reversed_index(i, j, size)] = carry[Feedback::carry_index(i, j)];
    factor[reversed_index(j, j, size)] = 1;
  }
  invert_unit_triangle(factor, size);
  for (std::size_t j = 0; j < size; ++j) {
    const float root = std::sqrt(pivots[j]);
    for (std::size_t i = 0; i <= j; ++i) factor[reversed_index(i, j, size)] *= root;
  }
  return factor;
}

}  // namespace quantmill
