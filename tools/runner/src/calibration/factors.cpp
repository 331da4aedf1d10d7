#include "calibration/factors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "factoring/panel_factors.h"
#include "linear_algebra.h"

namespace quantmill {
namespace {

constexpr std::size_t kGroup = Feedback::kGroup;

/// Each try damps this many times as much as the last.
constexpr double kDampingStep = 3;
constexpr int kMostDampings = 7;
/// More damping wins unless it costs this much more, since other texts differ more from the
/// calibration's than its held-out tokens do.
constexpr double kDampingAllowance = 1.005;
/// Feedback also makes the values that are rounded larger, so it must save at least this much.
constexpr double kMostCostWithFeedback = 0.98;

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

/// Of the columns that are not zero. The mean would be ruled by a few huge ones.
double median_square(std::vector<double> squares) {
  std::erase(squares, 0.0);
  if (squares.empty()) return 0;
  const auto middle = squares.begin() + std::ssize(squares) / 2;
  std::ranges::nth_element(squares, middle);
  return *middle;
}

/// One panel, with its columns in the reverse order of rounding.
class Panel {
 public:
  /// Writes the order of rounding to `order`.
  Panel(const Moments& moments, std::size_t first, std::span<const float> held_out,
        std::span<std::int32_t> order)
      : size_(order.size() * kGroup), moments_(size_ * size_) {
    std::vector<double> squares(size_);
    for (std::size_t i = 0; i < size_; ++i) squares[i] = moments.from_diagonal(first + i)[0];
    order_groups(squares, moments.columns() % 256 == 0 ? 256 / kGroup : 1, order);
    const double median = median_square(squares);
    if (median == 0) return;

    const std::vector<std::size_t> places = reversed_places(order);
    const auto unit = static_cast<float>(1 / median);
    for (std::size_t j = 0; j < size_; ++j) {
      const std::span sums = moments.from_diagonal(first + j);
      for (std::size_t k = 0; k < sums.size(); ++k) {
        const auto [column, row] = std::minmax(places[j], places[j + k]);
        moments_[column * size_ + row] = sums[k] * unit;
      }
    }
    const std::size_t rows = held_out.size() / moments.columns();
    held_out_.resize(rows * size_);
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t j = 0; j < size_; ++j) {
        held_out_[row * size_ + places[j]] = held_out[row * moments.columns() + first + j];
      }
    }
  }

  /// With rounding errors of one size in all columns: the squared error of the held-out products.
  double plain_cost() const {
    return std::transform_reduce(held_out_.begin(), held_out_.end(), 0.0, std::plus(),
                                 [](double x) { return x * x; });
  }

  /// Factors with the damping that costs least, from `least` medians up, and returns that cost.
  std::optional<double> factor(double least) {
    std::optional<double> lowest;
    std::optional<double> chosen;
    std::vector<float> trial;
    double damping = least;
    for (int tries = 0; !held_out_.empty() && tries < kMostDampings;
         ++tries, damping *= kDampingStep) {
      const std::optional<double> cost = cost_with(damping, trial);
      if (!cost) continue;
      if (lowest && *cost > *lowest * kDampingAllowance) break;
      lowest = std::min(*cost, lowest.value_or(*cost));
      chosen = cost;
      damping_ = damping;
      factor_.swap(trial);
    }
    return chosen;
  }

  /// After factor(). The pivots are in units of the damping. False if they are past the limit.
  bool write(std::span<float> pivots, std::span<float> joint_pivots, std::span<float> carry) {
    return write_panel_factors(factor_, damping_, pivots, joint_pivots, carry);
  }

 private:
  /// As plain_cost(), after feedback: an error in column i then reaches a product as (R·x)[i].
  std::optional<double> cost_with(double damping, std::vector<float>& factor) const {
    factor = moments_;
    for (std::size_t i = 0; i < size_; ++i) {
      // The share of a column's own moment covers the rounding of its sums.
      float& diagonal = factor[i * size_ + i];
      diagonal = static_cast<float>(diagonal * 1.001 + damping);
    }
    if (!factor_cholesky(factor, size_)) return std::nullopt;
    std::vector<float> solved = held_out_;
    solve_triangle(factor, size_, solved);
    std::vector<double> sums(size_);
    for (std::size_t first = 0; first < solved.size(); first += size_) {
      for (std::size_t i = 0; i < size_; ++i)
        sums[i] += double{solved[first + i]} * solved[first + i];
    }
    double cost = 0;
    for (std::size_t i = 0; i < size_; ++i)
      cost += sums[i] * factor[i * size_ + i] * factor[i * size_ + i];
    return std::isfinite(cost) ? std::optional(cost) : std::nullopt;
  }

  std::size_t size_;
  std::vector<float> moments_;  ///< In medians of the diagonal.
  std::vector<float> held_out_;
  std::vector<float> factor_;
  double damping_ = 0;
};

}  // namespace

bool has_enough_tokens(const Moments& moments, double tokens) {
  const auto columns = static_cast<double>(std::min(moments.columns(), moments.width()));
  return moments.width() > 0 && tokens >= std::max(64.0, columns / 4);
}

std::uint64_t factoring_bytes(const Moments& moments) {
  const std::uint64_t size = std::min(moments.columns(), moments.width());
  return 3 * size * size * sizeof(float);
}

std::optional<StoredFeedback> feedback_from(const Moments& moments, double tokens,
                                            std::span<const float> held_out) {
  const std::size_t columns = moments.columns();
  const std::size_t width = moments.width();
  StoredFeedback result = {width, Tensor::zeros(DType::I32, {columns / kGroup}),
                           Tensor::zeros(DType::F32, {2, columns}),
                           Tensor::zeros(DType::F32, {Feedback::carry_values(columns, width)})};
  const std::span pivots = result.pivots.writable_values<float>();
  const std::span carry = result.carry.writable_values<float>();
  double cost = 0;
  double plain_cost = 0;
  for (std::size_t first = 0; first < columns; first += width) {
    const std::size_t size = std::min(width, columns - first);
    Panel panel(
        moments, first, held_out,
        result.order.writable_values<std::int32_t>().subspan(first / kGroup, size / kGroup));
    // Fewer tokens leave more accidents in the moments.
    const std::optional<double> own = panel.factor(0.1 + 0.5 * static_cast<double>(size) / tokens);
    if (!own || !panel.write(pivots.subspan(first, size), pivots.subspan(columns + first, size),
                             carry.subspan(Feedback::carry_values(first, width)))) {
      return std::nullopt;
    }
    cost += *own;
    plain_cost += panel.plain_cost();
  }
  if (cost > kMostCostWithFeedback * plain_cost) return std::nullopt;
  return result;
}

}  // namespace quantmill
