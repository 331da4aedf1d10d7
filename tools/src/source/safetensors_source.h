// Safetensors under their own names, as a source.
#pragma once

#include <string_view>

#include "quantmill/exchange/checkpoint.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

/// FP8 weights come with their scales, and `architecture`, if not empty, becomes
/// `general.architecture`.
Source safetensors_source(const Checkpoint& checkpoint, std::string_view architecture);

}  // namespace quantmill
