// How far a planned tensor will be from its source.
#pragma once

#include <optional>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// The error of its product with a typical input, relative to that product, on a sample of rows and
/// with any importance and error feedback. Empty if the values are too large for its type. Throws
/// kNotFinite and kIo.
std::optional<double> sampled_error(const PlannedTensor& tensor, Effort effort);

}  // namespace quantmill
