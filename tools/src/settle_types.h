// From chosen types to types that can be written: fallbacks, importance, and the refusals.
#pragma once

#include <string>
#include <vector>

#include "choose_types.h"

namespace quantmill {

/// The final tensors, in the same order. `preset` may be null.
std::vector<PlannedTensor> settle_types(std::vector<Candidate> candidates, const Preset* preset,
                                        bool has_imatrix, const QuantizeOptions& options,
                                        std::vector<std::string>& warnings);

}  // namespace quantmill
