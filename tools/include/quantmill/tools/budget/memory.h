// How much memory llama.cpp takes to run a model, from its header. docs/memory.md has the
// assumptions.
#pragma once

#include <span>
#include <string_view>

#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/model.h"
#include "quantmill/tools/model/memory_use.h"

namespace quantmill {

/// It is safe on any header. Throws kUnsupported, by name, for an architecture that it cannot
/// estimate, kMalformed for keys that llama.cpp would refuse too, and kInvalidArgument for a
/// context that the model cannot have.
MemoryEstimate estimate_memory(const Metadata& metadata, std::span<const TensorSpec> tensors,
                               const ContextOptions& context);
MemoryEstimate estimate_memory(const Model& model, const ContextOptions& context);

/// The type with this name, in any letter case. Throws kInvalidArgument unless llama.cpp has such a
/// cache.
DType parse_cache_type(std::string_view text);

}  // namespace quantmill
