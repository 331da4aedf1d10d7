// NVFP4 keeps part of its scale outside its blocks, in X.scale beside X.weight.
#pragma once

#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Gives each NVFP4 weight that changes its type the factors of its sibling in `model`, and removes
/// that sibling from `tensors`. Throws kMalformed unless it holds one finite factor, or one for
/// each expert.
void fold_nvfp4_scales(const Model& model, std::vector<PlannedTensor>& tensors);

/// Throws kRefused if the tensor is to become NVFP4 and too many of its weights would be lost.
/// Runners may ignore a sibling, so none is written, and the blocks alone reach down only to 2^-10.
void check_nvfp4_range(const PlannedTensor& tensor);

}  // namespace quantmill
