// Checks of a model's values, and of whether its parts agree. Its structure and its shard set were
// checked when it was opened.
#pragma once

#include <string>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/inspect/read_progress.h"

namespace quantmill {

/// Printable lines.
struct Verification {
  /// Tensors with a NaN or infinite value or scale, and matrices of weights that are all zeros.
  /// Then the keys, tokens and tensors of GGUF that disagree, so that llama.cpp would refuse or
  /// misrun the model.
  std::vector<std::string> errors;
  /// Stacks in which only some experts are all zeros, and what llama.cpp would refuse of GGUF
  /// files.
  std::vector<std::string> warnings;
};

/// Reads every tensor once, on `threads` threads (0 for the default). Throws
/// kIo if a file changes meanwhile.
Verification verify(const Model& model, int threads = 0, const ReadProgress& progress = {});

}  // namespace quantmill
