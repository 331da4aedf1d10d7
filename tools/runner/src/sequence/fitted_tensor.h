// Which planned tensors are fitted in sequence, and their encoding.
#pragma once

#include <cstddef>
#include <span>

#include "quantmill/tools/plan.h"
#include "sequence/corrections.h"

namespace quantmill {

/// Whether the tensor is rounded from the very matrices that the model multiplies by. One that its
/// type holds almost exactly, as after training in that type, would only lose by moving.
bool gains_by_fitting(const PlannedTensor& tensor, const Model& model);

/// The matrices of one round, from `first` on.
struct Round {
  std::size_t first;
  std::span<const LearntMatrix> matrices;
  const Importance& importance;  ///< Of all matrices, for those without feedback.
};

/// Corrects and encodes them. Throws as encode() does.
Tensor encode_round(const PlannedTensor& tensor, const Round& round, const Correction& correction,
                    Effort effort, int threads);

}  // namespace quantmill
