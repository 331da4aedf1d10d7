// Opening a model of any format as a source to quantize.
#pragma once

#include <filesystem>
#include <string_view>

#include <string>
#include <vector>
#include "quantmill/tools/quantize.h"
#include "quantmill/tools/source/open_model.h"

namespace quantmill {

/// A LoRA adapter to merge: a PEFT folder or a GGUF file.
struct Adapter {
  std::filesystem::path path;
  double scale = 1;
};

struct SourceOptions {
  /// If not empty, safetensors keep their own names, and this is their architecture.
  std::string architecture = {};
  std::vector<Adapter> adapters = {};
  /// For a checkpoint: `tokenizer.ggml.pre`, where its structure does not tell.
  std::string pre_tokenizer = {};
  /// Passes spare bytes at the end of a safetensors file.
  bool force = false;
};

/// Opens what open_model() does.
///
/// Tensors from safetensors keep their names and shapes. FP8 weights come with their scales, and
/// `architecture`, if not empty, becomes `general.architecture`. Throws kUnsupported for a language
/// model, which needs llama.cpp's converter, and for any other scheme of quantization; and
/// kInvalidArgument if an architecture is given for GGUF.
Source open_source(const std::filesystem::path& path, std::string_view architecture = {});
Source open_source(const std::filesystem::path& path, const SourceOptions& options);

}  // namespace quantmill
