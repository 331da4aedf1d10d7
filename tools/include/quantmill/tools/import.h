// Opening a model in either format.
#pragma once

#include <filesystem>
#include <string_view>

#include "quantmill/tools/quantize.h"

namespace quantmill {

/// Opens a GGUF model, or safetensors given as a file, a shard, an index or a folder. The tensors
/// and the metadata are as they are stored.
Model open_model(const std::filesystem::path& path);

/// The same as a source to quantize.
///
/// Tensors from safetensors keep their names and shapes. FP8 weights come with their scales, and
/// `architecture`, if not empty, becomes `general.architecture`. Throws kUnsupported for a language
/// model, which needs llama.cpp's converter, and for any other scheme of quantization; and
/// kInvalidArgument if an architecture is given for GGUF.
Source open_source(const std::filesystem::path& path, std::string_view architecture = {});

}  // namespace quantmill
