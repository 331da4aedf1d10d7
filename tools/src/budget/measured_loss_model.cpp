#include "budget/measured_loss_model.h"

#include <algorithm>

#include <cmath>
#include "budget/rounding_trial.h"

namespace quantmill {

MeasuredLossModel::MeasuredLossModel(std::span<const WeightMatrix> model, Effort effort,
                                     double logit_gain)
    : table_(model, effort, logit_gain), effort_(std::min(effort, Effort::kNormal)) {}

std::vector<std::optional<double>> MeasuredLossModel::losses(const WeightMatrix& matrix,
                                                             std::span<const DType> types) const {
  if (matrix.importance == nullptr || !matrix.importance->loss ||
      matrix.values->shape().row_length() % block_values(MeasuredLoss::kType) != 0) {
    return table_.losses(matrix, types);
  }
  const MeasuredLoss measured = *matrix.importance->loss;
  const RoundingTrial trial(*matrix.values, matrix.importance);
  const std::optional<RoundingError> unit = trial.error(MeasuredLoss::kType, Effort::kFast, false);
  if (!unit || unit->in_products == 0) return table_.losses(matrix, types);
  // Few tokens tell a matrix's loss only roughly, and on other texts it differs. So the table has
  // an equal say, unless the measurement shows a matrix to be far more sensitive.
  const double seen = double{measured.in_products} + measured.in_lookups;
  const double listed = table_.losses(matrix, {&MeasuredLoss::kType, 1})[0].value_or(seen);
  const double trust = seen > 0 ? std::max(std::sqrt(listed / seen), 0.5) : 1;
  std::vector<std::optional<double>> losses;
  for (const DType type : types) {
    std::optional<double>& loss = losses.emplace_back();
    if (type == matrix.own_type) {
      loss = 0;
    } else if (const std::optional<RoundingError> error = trial.error(type, effort_, true)) {
      loss = measured.in_products * (error->in_products + trial.squared_input_error(type)) /
                 unit->in_products +
             measured.in_lookups * error->in_lookups / unit->in_lookups;
      *loss *= trust * coarseness_factor(type);
    }
  }
  return losses;
}

}  // namespace quantmill
