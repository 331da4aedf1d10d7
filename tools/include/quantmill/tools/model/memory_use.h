// What running a model takes. budget/memory.h estimates it.
#pragma once

#include <cstdint>

#include "quantmill/tensor/dtype.h"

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

}  // namespace quantmill
