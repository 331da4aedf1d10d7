// From chosen types to types that can be written: fallbacks, importance, and the refusals.
#pragma once

#include <string>
#include <vector>

#include "quantize/choose_types.h"

namespace quantmill {

/// The importance that a matrix of weights will be encoded with, or null.
const Importance* importance_for(const Candidate& candidate);

/// Whether `type` is too coarse for a matrix of weights, because the imatrix says nothing of it.
bool lacks_importance_for(const Candidate& candidate, DType type);

/// Whether this conversion needs --allow-requantize.
bool adds_second_loss(DType from, DType to);

/// The final tensors, in the same order. `preset` may be null.
std::vector<PlannedTensor> settle_types(std::vector<Candidate> candidates, const Preset* preset,
                                        bool has_imatrix, const QuantizeOptions& options,
                                        std::vector<std::string>& warnings);

}  // namespace quantmill
