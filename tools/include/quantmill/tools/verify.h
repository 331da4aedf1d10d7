// Checks of a model's values. Its structure and its shard set were checked when it was opened.
#pragma once

#include <string>
#include <vector>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// Printable lines, in the order of the tensors.
struct Verification {
  /// Tensors with a NaN or infinite value or scale, and matrices of weights that are all zeros.
  std::vector<std::string> errors;
  /// Stacks in which only some experts are all zeros, and what llama.cpp would refuse of GGUF
  /// files.
  std::vector<std::string> warnings;
};

/// Reads every tensor once, on `threads` threads (0 for the default). Throws kIo if a file
/// changes meanwhile.
Verification verify(const Model& model, int threads = 0);

}  // namespace quantmill
