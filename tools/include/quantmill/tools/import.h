// Opening a model of any format as a source to quantize.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/quantize.h"
#include "quantmill/tools/source/open_model.h"

namespace quantmill {

/// A LoRA adapter to merge: a PEFT folder or a GGUF file.
struct Adapter {
  std::filesystem::path path;
  double scale = 1;
};

/// Reads PATH or PATH:SCALE. A file whose name has that second form is taken as it is named.
Adapter parse_adapter(std::string_view text);

struct SourceOptions {
  /// If not empty, safetensors are not converted: they keep their own names even if they look
  /// like a language model, and this is their `general.architecture`.
  std::string architecture = {};
  std::vector<Adapter> adapters = {};
  /// For a checkpoint: `tokenizer.ggml.pre`, where its structure does not tell.
  std::string pre_tokenizer = {};
  /// Passes spare bytes at the end of a safetensors file, and with a warning the few settings of
  /// published models that llama.cpp only approximates.
  bool force = false;
};

/// Opens what open_model() does, and a model's folder in the Hub's cache. It is safe on untrusted
/// input.
///
/// A language model's Transformers folder becomes the model that llama.cpp expects, with its
/// tokenizer. Other safetensors keep their names and shapes, and FP8 weights come with their
/// scales.
///
/// Throws kUnsupported for a class, a setting or a scheme of quantization that cannot be converted,
/// and kRefused where `force` would pass it; kNotFound, kBadShape or kMalformed if the tensors and
/// the config disagree; and kInvalidArgument if an architecture is given for GGUF.
Source open_source(const std::filesystem::path& path, std::string_view architecture = {});
Source open_source(const std::filesystem::path& path, const SourceOptions& options);

}  // namespace quantmill
