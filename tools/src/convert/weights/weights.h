// The weights of a Transformers folder.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "convert/folder/folder.h"
#include "quantmill/tools/source/source.h"
#include "quantmill/tools/source/source_options.h"

namespace quantmill {

struct Weights {
  /// Under their Hugging Face names. A quantized layer is one tensor "LAYER.weight" in the shape
  /// that it has unquantized, without its scales and other companions.
  std::vector<SourceTensor> tensors;
  std::vector<Input> inputs;  ///< The files that were read, but for those that the Folder notes.
  std::vector<std::string> warnings;
  /// Whether an adapter parted a tied embedding from the output, which is now "lm_head.weight".
  bool untied = false;
  /// Biases that are all zero, and that the quantizer may have added to a model that has none.
  std::set<std::string> spare;
};

/// Opens the files that the folder's index names, or else model*.safetensors. `config` is the whole
/// of config.json. It merges PEFT adapters. Errors name the file or the tensor.
Weights read_weights(Folder& folder, const Json& config, const SourceOptions& options);

/// The last step of a conversion, once `source` has its metadata and GGUF's names: it
/// merges GGUF adapters, and adds sibling scales. Each of its
/// tensors must have the `stored_type` and `kept_type` of the first weight that it was made from,
/// unless llama.cpp needs it in F32.
void finish_weights(Source& source, const SourceOptions& options);

}  // namespace quantmill
