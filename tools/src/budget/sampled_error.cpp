#include "budget/sampled_error.h"

#include <cmath>

#include "budget/rounding_trial.h"

namespace quantmill {

std::optional<double> sampled_error(const PlannedTensor& tensor, Effort effort) {
  if (tensor.is_copy() || tensor.shape().elements() == 0 ||
      type_info(tensor.type).kind == TypeKind::kInteger) {
    return 0.0;
  }
  const RoundingTrial sample(*tensor.source.values, tensor.importance.get());
  const std::optional<double> error = sample.squared_error(tensor.type, effort);
  if (!error || *error == 0) return error;
  return std::sqrt(*error / sample.squared_signal());
}

}  // namespace quantmill
