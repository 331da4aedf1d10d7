// Widening feed-forward layers with zeros, so that the K and IQ types can hold their down matrices.
#pragma once

#include <string>
#include <vector>

#include "quantize/size_target.h"
#include "source/sibling_scales.h"

namespace quantmill {

/// The model with each choice of its widths padded to whole blocks of 256. It warns where a width
/// falls short and cannot be padded.
std::vector<ModelForm> padded_forms(const ModelForm& own, const SiblingScales& scales,
                                    std::vector<std::string>& warnings);

}  // namespace quantmill
