// Where a model runs.
#pragma once

#include <optional>

namespace quantmill {

struct RunnerOptions {
  int threads = 0;  ///< As for thread_count().
  /// The layers that go to a GPU. Without a number, libllama puts all there if it has one.
  std::optional<int> gpu_layers = {};
  bool cpu_moe = false;  ///< Keeps the experts in main memory all the same.
};

}  // namespace quantmill
