// Joining error feedback. A panel's factors give back its damped moments, H = R⁻¹·D·R⁻ᵀ, in units
// of the damping. Those of several calibrations are summed, damping and all, and factored again.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "factoring/panel_factors.h"
#include "linear_algebra.h"
#include "quantmill/calibrate/calibrate.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {
namespace {

/// A panel's damped moments, with its columns in the reverse order of rounding.
struct DampedPanel {
  DampedPanel(const Feedback& feedback, std::size_t first_column)
      : first(first_column),
        size(std::min(feedback.width, feedback.pivots.size() - first)),
        places(reversed_places(
            feedback.order.subspan(first / Feedback::kGroup, size / Feedback::kGroup))),
        moments(size * size) {}

  /// For two columns of the matrix.
  float& at(std::size_t i, std::size_t j) {
    const auto [column, row] = std::minmax(places[i - first], places[j - first]);
    return moments[column * size + row];
  }

  std::size_t first;
  std::size_t size;
  std::vector<std::size_t> places;
  std::vector<float> moments;
};

/// Adds what a part's panel has of the columns of `sum`, times `unit`. Returns the damping in that.
std::optional<double> add_stored_panel(const Feedback& feedback, std::size_t first,
                                       std::span<const float> squares, double unit,
                                       DampedPanel& sum) {
  DampedPanel own(feedback, first);
  const std::vector<float> factor =
      read_panel_factors(feedback.pivots.subspan(first, own.size),
                         feedback.carry.subspan(Feedback::carry_values(first, feedback.width)));
  const StridedRows columns = {factor.data(), own.size, own.size, own.size};
  add_outer_products(columns, columns, own.moments.data(), own.size);
  // Each diagonal moment is a column's sum of squares over the damping, and one more.
  double above_damping = 0;
  double all_squares = 0;
  for (std::size_t i = first; i < first + own.size; ++i) {
    above_damping += own.at(i, i) - 1.0;
    all_squares += squares[i];
  }
  const double damping = unit * all_squares / above_damping;
  if (!std::isfinite(damping) || damping <= 0) return std::nullopt;
  const std::size_t end = std::min(first + own.size, sum.first + sum.size);
  for (std::size_t i = std::max(first, sum.first); i < end; ++i) {
    for (std::size_t j = i; j < end; ++j)
      sum.at(i, j) += static_cast<float>(own.at(i, j) * damping);
  }
  return damping;
}

/// A part without feedback adds only to the diagonal. Returns the least damping that it added.
std::optional<double> add_feedback_part(const FeedbackPart& part, double unit, DampedPanel& sum) {
  if (part.feedback == nullptr) {
    for (std::size_t i = sum.first; i < sum.first + sum.size; ++i)
      sum.at(i, i) += static_cast<float>(part.squares[i] * unit);
    return 0;
  }
  const HeldFeedback feedback = part.feedback->populated();
  std::optional<double> least;
  for (std::size_t first = sum.first / feedback.width * feedback.width;
       first < sum.first + sum.size; first += feedback.width) {
    const std::optional<double> damping =
        add_stored_panel(feedback, first, part.squares, unit, sum);
    if (!damping) return std::nullopt;
    least = std::min(*damping, least.value_or(*damping));
  }
  return least;
}

double all_squares_of(const FeedbackPart& part) {
  return std::accumulate(part.squares.begin(), part.squares.end(), 0.0);
}

/// The part with the widest panels, and of those the one with the largest sums, gives the order.
std::optional<StoredFeedback> joined_feedback(std::span<const FeedbackPart> parts) {
  const FeedbackPart& leader = *std::ranges::max_element(parts, {}, [](const FeedbackPart& part) {
    return std::pair(part.feedback != nullptr ? part.feedback->width : 0, all_squares_of(part));
  });
  const HeldFeedback layout = leader.feedback->populated();
  const std::size_t columns = layout.pivots.size();
  const double unit = static_cast<double>(columns) / all_squares_of(leader);
  StoredFeedback result = {layout.width, Tensor::from_values({layout.order.size()}, layout.order),
                           Tensor::zeros(DType::F32, {2, columns}),
                           Tensor::zeros(DType::F32, {layout.carry.size()})};
  const std::span pivots = result.pivots.writable_values<float>();
  const std::span carry = result.carry.writable_values<float>();
  for (std::size_t first = 0; first < columns; first += layout.width) {
    DampedPanel sum(layout, first);
    double damping = 0;
    for (const FeedbackPart& part : parts) {
      const std::optional<double> added = add_feedback_part(part, unit, sum);
      if (!added) return std::nullopt;
      damping += *added;
    }
    if (!factor_cholesky(sum.moments, sum.size) ||
        !write_panel_factors(sum.moments, damping, pivots.subspan(first, sum.size),
                             pivots.subspan(columns + first, sum.size),
                             carry.subspan(Feedback::carry_values(first, layout.width)))) {
      return std::nullopt;
    }
  }
  return result.compact();
}

}  // namespace

Plan join_calibrations(const JoinOptions& options) {
  JoinOptions shared = options;
  shared.threads = share_blas(thread_count(options.threads));
  return plan_join(shared, [](std::span<const FeedbackPart> parts) {
    std::optional<StoredFeedback> result = joined_feedback(parts);
    for (const FeedbackPart& part : parts) {
      if (part.feedback != nullptr) part.feedback->release();
    }
    return result;
  });
}

}  // namespace quantmill
