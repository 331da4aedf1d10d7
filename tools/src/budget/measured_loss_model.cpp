#include "budget/measured_loss_model.h"

#include <algorithm>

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
  std::vector<std::optional<double>> losses;
  for (const DType type : types) {
    std::optional<double>& loss = losses.emplace_back();
    if (type == matrix.own_type) {
      loss = 0;
    } else if (const std::optional<RoundingError> error = trial.error(type, effort_, true)) {
      loss = measured.in_products * (error->in_products + trial.squared_input_error(type)) /
                 unit->in_products +
             measured.in_lookups * error->in_lookups / unit->in_lookups;
    }
  }
  return losses;
}

}  // namespace quantmill
