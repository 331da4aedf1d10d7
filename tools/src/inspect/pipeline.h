// Reading a model's bytes once for several consumers, each of which needs them in order.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/inspect/read_progress.h"

namespace quantmill {

/// Little-endian blocks of a tensor. One without values has one empty part.
struct TensorPart {
  const NamedTensor* tensor;
  std::span<const std::byte> blocks;
  bool is_last;
};

/// Calls `consume` for each consumer with each part. One consumer's calls come in order and never
/// overlap, though on any thread. A thread that has nothing to do sleeps.
void feed_in_order(std::span<const NamedTensor* const> tensors, std::size_t consumers,
                   const std::function<void(std::size_t consumer, const TensorPart&)>& consume,
                   int threads, const ReadProgress& progress);

}  // namespace quantmill
