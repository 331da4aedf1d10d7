// What becomes of a sibling scale when its weight changes type.
#pragma once

#include <vector>

#include "quantmill/tools/plan.h"
#include "source/sibling_scales.h"

namespace quantmill {

/// Multiplies each weight that changes its type by its sibling, which leaves `tensors`.
void fold_sibling_scales(const SiblingScales& scales, std::vector<PlannedTensor>& tensors);

}  // namespace quantmill
