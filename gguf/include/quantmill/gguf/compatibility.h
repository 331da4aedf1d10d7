// What llama.cpp would refuse in a file that quantmill can read or write.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/model.h"

namespace quantmill {

/// Why llama.cpp would not load the file that lay_out() makes of these: one printable line for each
/// kind of cause. A line starts with who refuses: "llama.cpp", or only "older builds of llama.cpp",
/// back to b9222. Whether the tensors suit the architecture is not checked.
std::vector<std::string> llama_cpp_objections(const Metadata& metadata,
                                              std::span<const TensorSpec> tensors);

/// The same for a model as it is stored, so also its version, byte order, offsets and padding.
std::vector<std::string> llama_cpp_objections(const Model& model);

}  // namespace quantmill
