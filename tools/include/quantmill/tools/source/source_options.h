// How a model is opened as a source.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace quantmill {

/// A LoRA adapter to merge: a PEFT folder or a GGUF file.
struct Adapter {
  std::filesystem::path path;
  double scale = 1;
};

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

}  // namespace quantmill
