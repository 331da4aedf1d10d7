// Models as the Hugging Face Hub names them and its cache keeps them.
#pragma once

#include <filesystem>

namespace quantmill {

/// For a model's folder in the Hub's cache, its current snapshot; for config.json, its folder; and
/// else `path`. Throws kIo, saying how to download it, for a model's name or address on the Hub.
std::filesystem::path local_model_path(const std::filesystem::path& path);

}  // namespace quantmill
