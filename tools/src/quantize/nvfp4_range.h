// NVFP4 without a sibling scale has a narrow range.
#pragma once

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Throws kRefused if the tensor is to become NVFP4 and too many of its weights would be lost.
/// Runners may ignore a sibling, so none is written, and the blocks alone reach down only to 2^-10.
void check_nvfp4_range(const PlannedTensor& tensor);

}  // namespace quantmill
