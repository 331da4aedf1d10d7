// Opening a model of any format as a source to quantize.
#pragma once

#include <filesystem>
#include <string_view>

#include "quantmill/tools/quantize.h"
#include "quantmill/tools/source/open_model.h"
#include "quantmill/tools/source/source_options.h"

namespace quantmill {

/// Reads PATH or PATH:SCALE. A file whose name has that second form is taken as it is named.
Adapter parse_adapter(std::string_view text);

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
