// From chosen types to types that can be written: fallbacks, importance, and the refusals.
#pragma once

#include <string>
#include <vector>

#include "quantize/types/candidates.h"
#include "quantize/types/remarks.h"

namespace quantmill {

/// The importance that a matrix of weights will be encoded with, or null.
const Importance* importance_for(const Candidate& candidate);

/// Whether `type` is too coarse for a matrix of weights, because the imatrix says nothing of it.
bool lacks_importance_for(const Candidate& candidate, DType type);

/// The tensor's values as blocks of `type`, if they are that or can be repacked as that; else null.
SourcePtr exactly_as(const SourceTensor& tensor, DType type);

/// Whether rounding a tensor to this type needs `allow_requantize`.
bool adds_second_loss(DType from, DType to);

struct SettleContext {
  const Preset* preset;  ///< It may be null.
  const ImportanceIndex& importance;
  bool allow_requantize;
};

/// The final tensors, in the same order.
std::vector<PlannedTensor> settle_types(std::vector<Candidate> candidates,
                                        const SettleContext& context, std::vector<Remark>& remarks);

}  // namespace quantmill
