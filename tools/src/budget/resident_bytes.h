// What one tensor adds to the memory of a running model.
#pragma once

#include <cstdint>

#include "quantmill/gguf/layout.h"

namespace quantmill {

/// `is_tied` says that the model has no output but its embedding.
std::uint64_t resident_bytes(const TensorSpec& tensor, bool is_tied);

}  // namespace quantmill
