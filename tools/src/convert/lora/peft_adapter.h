// An adapter as PEFT saves it.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "convert/lora/peft_config.h"
#include "quantmill/exchange/safetensors.h"
#include "quantmill/tools/source/source.h"
#include "quantmill/tools/source/source_options.h"

namespace quantmill {

/// What PEFT puts after the name of a module that it wraps.
inline constexpr std::string_view kPeftWrapped = ".base_layer";

/// What an adapter holds for one module. The product is b x a.
struct PeftModule {
  SourcePtr a, b;  ///< Matrices.
  SourcePtr bias, magnitudes;
  bool is_embedding = false;
};

struct PeftAdapter {
  /// It reads no weights, and is safe on untrusted input. Throws as PeftConfig does.
  PeftAdapter(const Json& settings, std::span<const Safetensors::Entry> entries, double own_scale);

  PeftConfig config;
  double scale;
  std::map<std::string, PeftModule> modules;  ///< By their names in the loaded model.
  std::map<std::string, SourcePtr> saved;     ///< Whole tensors, which replace the model's.
  std::vector<Input> inputs;

 private:
  void add(std::string name, SourcePtr tensor);
};

/// Whether this is a folder, or a file in one that is not GGUF.
bool is_peft_adapter(const std::filesystem::path& path);

/// Opens those of `adapters` that are PEFT's.
std::vector<PeftAdapter> open_peft_adapters(std::span<const Adapter> adapters);

}  // namespace quantmill
