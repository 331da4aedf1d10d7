// A Transformers folder as the model that llama.cpp expects.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "quantmill/tools/source/source.h"
#include "quantmill/tools/source/source_options.h"

namespace quantmill {

/// `path` is a folder, or the index or a file of its model. Returns nothing unless config.json
/// describes a language model, and throws kUnsupported if that is of no known family. Every other
/// error names the file, the field or the tensor.
std::optional<Source> convert_checkpoint(const std::filesystem::path& path,
                                         const SourceOptions& options);

/// The error for safetensors that convert_checkpoint() passed over, but in which `sign` shows a
/// language model.
Error unconverted_error(const std::filesystem::path& path, std::string_view sign);

}  // namespace quantmill
