// Whether llama.cpp's graph has room to rotate a quantized cache. It sizes the graph by the number
// of a model's tensors, and aborts if that is too little, as for Granite 3.1 1B-A400M.
#pragma once

#include <span>

#include "model/dimensions/cache_layout.h"
#include "quantmill/gguf/layout.h"

namespace quantmill {

/// Counts the nodes to within about 2%. Graphs with recurrent layers are not counted, and pass.
bool has_room_for_rotations(const Metadata& metadata, std::span<const TensorSpec> tensors,
                            const CacheLayout& layout);

}  // namespace quantmill
