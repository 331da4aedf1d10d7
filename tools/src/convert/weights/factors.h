// The one factor of an NVFP4 or FP8 layer, which GGUF keeps in a sibling of the weight.
#pragma once

#include <vector>

#include "quantmill/tools/source/source.h"

namespace quantmill {

/// `blocks` times the factor: F32, unless that is 1.
SourcePtr with_factor(SourcePtr blocks, float factor);

/// Among tensors with GGUF's names, turns those that were moved from with_factor() back into their
/// stored type and a sibling scale, wherever whole blocks moved and llama.cpp loads such a sibling.
void split_factors(std::vector<SourceTensor>& tensors);

}  // namespace quantmill
