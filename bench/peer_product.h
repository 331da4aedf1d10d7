// ggml's matrix product on one thread, as llama.cpp runs it: a graph of one node on the CPU
// backend.
#pragma once

#include <ggml-cpp.h>

#include <cstddef>
#include <span>
#include <vector>

#include "quantmill/tensor/dtype.h"

namespace quantmill::bench {

class PeerProduct {
 public:
  /// The buffers must outlive it. With `repacked`, ggml gets a copy of the weights in its own
  /// order.
  PeerProduct(DType type, std::span<const std::byte> weights, std::size_t row_length,
              std::span<const float> inputs, std::span<float> outputs, bool repacked);

  /// Whether ggml has another order for this type on this CPU.
  static bool repacks(DType type);

  void run();

 private:
  ggml_context_ptr context_;
  ggml_backend_buffer_ptr copy_;
  ggml_cgraph* graph_;
  std::vector<std::uint8_t> work_;
};

}  // namespace quantmill::bench
