#include "moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "linear_algebra.h"

namespace quantmill {
namespace {

constexpr std::size_t kGroup = Feedback::kGroup;

/// The groups with the largest inputs come first, so that the most columns are left to make up for
/// their errors. Groups stay within their block of `block_groups`, which is ordered likewise.
void order_groups(std::span<const double> squares, std::size_t block_groups,
                  std::span<std::int32_t> order) {
  const auto size_of = [&](std::size_t first_group, std::size_t groups) {
    const auto part = squares.subspan(first_group * kGroup, groups * kGroup);
    return std::accumulate(part.begin(), part.end(), 0.0);
  };
  std::vector<std::tuple<double, std::size_t, double, std::int32_t>> keys;
  for (std::size_t group = 0; group < order.size(); ++group) {
    const std::size_t block = group / block_groups;
    keys.emplace_back(-size_of(block * block_groups, block_groups), block, -size_of(group, 1),
                      group);
  }
  std::ranges::sort(keys);
  std::ranges::transform(keys, order.begin(), [](const auto& key) { return std::get<3>(key); });
}

/// What to add to each diagonal moment, so that feedback does not fit the accidents of one text.
/// It follows the median, since a few huge columns own the mean. On held-out prose and code, the
/// output error of GPT-2's kind is least, and flat, from 0.2 to 0.5 medians.
double damping_for(std::span<const double> squares, std::uint64_t tokens) {
  std::vector<double> live;
  std::ranges::copy_if(squares, std::back_inserter(live), [](double sum) { return sum > 0; });
  if (live.empty()) return 0;
  const auto middle = live.begin() + std::ssize(live) / 2;
  std::nth_element(live.begin(), middle, live.end());
  return *middle * (0.2 + 0.6 * static_cast<double>(squares.size()) / static_cast<double>(tokens));
}

/// One panel's part of a Feedback.
struct PanelFactors {
  std::span<const std::int32_t> order;
  std::span<float> pivots;
  std::span<float> joint_pivots;
  std::span<float> carry;
};

/// With the columns in reverse, H = L·Lᵀ is an ordinary Cholesky factoring. D is the square of L's
/// diagonal, and R is the inverse of L once that diagonal is divided out. False if it breaks down.
bool factor_panel(std::span<const float> sums, double damping, int threads,
                  const PanelFactors& out) {
  const std::size_t n = out.pivots.size();
  std::vector<double> matrix(n * n);
  const auto at = [&](std::size_t i, std::size_t j) -> double& {
    return matrix[(n - 1 - j) * n + (n - 1 - i)];
  };
  const auto column = [&](std::size_t i) { return out.order[i / kGroup] * kGroup + i % kGroup; };
  for (std::size_t j = 0; j < n; ++j) {
    for (std::size_t i = 0; i <= j; ++i) {
      at(i, j) =
          sums[std::min(column(i), column(j)) * n + std::max(column(i), column(j))] / damping;
    }
    // The share of a column's own moment covers the rounding of its sums.
    at(j, j) = at(j, j) * 1.001 + 1;
  }

  if (!factor_cholesky(matrix, n, threads)) return false;
  for (std::size_t i = 0; i < n; ++i) {
    double joint = 0;
    for (std::size_t j = i; j / 8 == i / 8; ++j) joint += at(i, j) * at(i, j);
    out.pivots[i] = static_cast<float>(at(i, i) * at(i, i));
    out.joint_pivots[i] = static_cast<float>(joint);
  }
  for (std::size_t j = 0; j < n; ++j) {
    for (std::size_t i = 0; i <= j; ++i) at(i, j) /= at(j, j);
  }
  if (!invert_unit_triangle(matrix, n, threads)) return false;
  for (std::size_t j = 0; j < n; ++j) {
    for (std::size_t i = 0; i <= j; ++i) {
      out.carry[Feedback::carry_index(i, j)] = static_cast<float>(at(i, j));
    }
  }
  return std::ranges::max(out.joint_pivots) <= Feedback::kMaxPivot;
}

}  // namespace

Moments::Moments(std::size_t columns, std::size_t width)
    : width_(columns % kGroup == 0 ? width : 0), squares_(columns) {}

std::uint64_t Moments::bytes_for(std::size_t columns, std::size_t width) noexcept {
  if (width == 0 || columns % kGroup != 0) return 0;
  const std::uint64_t rest = columns % width;
  return sizeof(float) * ((columns - rest) * width + rest * rest);
}

void Moments::add(std::span<const float> rows, int threads) {
  const std::size_t columns = squares_.size();
  for (std::size_t at = 0; at < rows.size(); at += columns) {
    for (std::size_t i = 0; i < columns; ++i) squares_[i] += double{rows[at + i]} * rows[at + i];
  }
  const std::size_t count = rows.size() / columns;
  for (std::size_t first = 0; width_ != 0 && first < columns; first += width_) {
    const std::size_t n = std::min(width_, columns - first);
    if (tokens_ == 0) panels_.emplace_back(n * n);
    add_outer_products({.values = &rows[first], .count = count, .length = n, .stride = columns},
                       panels_[first / width_], threads);
  }
  tokens_ += count;
}

std::optional<StoredFeedback> Moments::take_feedback(int threads) {
  const std::vector<std::vector<float>> panels = std::move(panels_);
  const std::size_t columns = squares_.size();
  if (panels.empty() || tokens_ < std::max<std::size_t>(64, std::min(columns, width_) / 4)) {
    return std::nullopt;
  }
  StoredFeedback result = {width_, Tensor::zeros(DType::I32, {columns / kGroup}),
                           Tensor::zeros(DType::F32, {2, columns}),
                           Tensor::zeros(DType::F32, {Feedback::carry_values(columns, width_)})};
  const std::span pivots = result.pivots.writable_values<float>();
  for (std::size_t first = 0; first < columns; first += width_) {
    const std::size_t n = std::min(width_, columns - first);
    const auto squares = std::span(squares_).subspan(first, n);
    const auto order =
        result.order.writable_values<std::int32_t>().subspan(first / kGroup, n / kGroup);
    order_groups(squares, columns % 256 == 0 ? 256 / kGroup : 1, order);
    const double damping = damping_for(squares, tokens_);
    const auto carry =
        result.carry.writable_values<float>().subspan(Feedback::carry_values(first, width_));
    if (damping == 0 || !factor_panel(panels[first / width_], damping, threads,
                                      {order, pivots.subspan(first, n),
                                       pivots.subspan(columns + first, n), carry})) {
      return std::nullopt;
    }
  }
  return result;
}

}  // namespace quantmill
