#include "factoring/factors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "factoring/panel_factors.h"
#include "linear_algebra.h"
#include "runner/vector_math.h"

namespace quantmill {
namespace {

/// Each try damps this many times as much as the last.
constexpr double kDampingStep = 3;
constexpr int kMostDampings = 7;
/// More damping wins unless it costs this much more, since other texts differ more from the
/// calibration's than its held-out tokens do.
constexpr double kDampingAllowance = 1.005;
/// Feedback also makes the values that are rounded larger, so it must save at least this much.
constexpr double kMostCostWithFeedback = 0.98;

struct DampedFactor {
  Square factor;
  double damping;  ///< In medians of the diagonal.
  double cost;
};

/// With rounding errors of one size in all columns: the squared error of the held-out products.
/// After feedback, an error in column i reaches a product as (R·x)[i].
double cost_after_feedback(const Square& factor, std::vector<float> held_out) {
  const std::size_t size = factor.size();
  solve_triangle(factor.values(), size, held_out);
  std::vector<double> sums(size);
  for (std::size_t first = 0; first < held_out.size(); first += size)
    add_squares(std::span(held_out).subspan(first, size), 1, sums);
  double cost = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const double diagonal = factor.from_diagonal(i)[0];
    cost += sums[i] * diagonal * diagonal;
  }
  return cost;
}

/// With the damping that costs least, from `least` up.
std::optional<DampedFactor> best_factor(const Panel& panel, const std::vector<float>& held_out,
                                        double least, int threads) {
  const double median = panel.median();
  std::optional<double> lowest;
  std::optional<DampedFactor> best;
  double damping = least;
  for (int tries = 0; median > 0 && !held_out.empty() && tries < kMostDampings;
       ++tries, damping *= kDampingStep) {
    std::optional<Square> factor = panel.factor(median, damping, threads);
    if (!factor) continue;
    const double cost = cost_after_feedback(*factor, held_out);
    if (!std::isfinite(cost)) continue;
    if (lowest && cost > *lowest * kDampingAllowance) break;
    lowest = std::min(cost, lowest.value_or(cost));
    best = DampedFactor{std::move(*factor), damping, cost};
  }
  return best;
}

}  // namespace

bool has_enough_tokens(std::size_t panel_columns, double tokens) {
  return tokens >= std::max(64.0, static_cast<double>(panel_columns) / 4);
}

std::optional<StoredFeedback> feedback_from(const Moments& moments,
                                            std::span<const WeightedRow> held_out, int threads) {
  const std::size_t columns = moments.columns();
  const std::size_t width = moments.width();
  StoredFeedback result = {width, Tensor::from_values({moments.order().size()}, moments.order()),
                           Tensor::zeros(DType::F32, {2, columns}),
                           Tensor::zeros(DType::F32, {Feedback::carry_values(columns, width)})};
  const std::span pivots = result.pivots.writable_values<float>();
  const std::span carry = result.carry.writable_values<float>();
  double cost = 0;
  double plain_cost = 0;
  for (const Panel& panel : moments.panels()) {
    const std::size_t size = panel.size();
    std::vector<float> rows(held_out.size() * size);
    panel.gather(held_out, rows, threads);
    // Fewer tokens leave more accidents in the moments.
    const std::optional<DampedFactor> best =
        best_factor(panel, rows, 0.1 + 0.5 * static_cast<double>(size) / moments.tokens(), threads);
    const BlasThreads own_threads(threads, size);
    if (!best || !write_panel_factors(best->factor.values(), best->damping,
                                      pivots.subspan(panel.first, size),
                                      pivots.subspan(columns + panel.first, size),
                                      carry.subspan(Feedback::carry_values(panel.first, width)))) {
      return std::nullopt;
    }
    cost += best->cost;
    plain_cost += std::transform_reduce(rows.begin(), rows.end(), 0.0, std::plus(),
                                        [](double x) { return x * x; });
  }
  if (cost > kMostCostWithFeedback * plain_cost) return std::nullopt;
  return result;
}

}  // namespace quantmill
