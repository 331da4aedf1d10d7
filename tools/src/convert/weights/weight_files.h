// Which files of a Transformers folder hold its weights.
#pragma once

#include "convert/folder/folder.h"
#include "quantmill/exchange/safetensors.h"

namespace quantmill {

/// Throws kWrongFormat if there are none, and kInvalidArgument if there are two sets.
Safetensors open_weight_files(const Folder& folder, const SafetensorsOptions& options);

}  // namespace quantmill
