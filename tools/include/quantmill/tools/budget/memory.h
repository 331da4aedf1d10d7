// How much memory llama.cpp takes to run a model, from its header. docs/memory.md has the
// assumptions.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/model.h"

namespace quantmill {

/// How the model is run.
struct ContextOptions {
  std::uint64_t ctx = 0;          ///< In tokens, from 1 to 2^31 - 1.
  DType cache_type = DType::F16;  ///< Of the keys and the values.
};

struct MemoryEstimate {
  ContextOptions context = {};
  /// The tensors, with a tied embedding twice where the output gets a repacked copy of it.
  std::uint64_t weight_bytes = 0;
  std::uint64_t cache_bytes = 0;    ///< Keys, values and recurrent state.
  std::uint64_t state_bytes = 0;    ///< The part of the cache that is recurrent state.
  std::uint64_t compute_bytes = 0;  ///< An upper bound on a batch's activations and logits.

  std::uint64_t total_bytes() const noexcept { return weight_bytes + cache_bytes + compute_bytes; }
};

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
