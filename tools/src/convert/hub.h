// Models as the Hugging Face Hub names them and its cache keeps them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace quantmill {

/// For a model's folder in the Hub's cache, its current snapshot; for config.json, its folder; and
/// else `path`. Throws kIo, saying how to download it, for a model's name or address on the Hub.
std::filesystem::path local_model_path(const std::filesystem::path& path);

/// ORG/NAME, for a model's folder in the Hub's cache or one of its snapshots. The path is absolute
/// and ends in a name.
std::optional<std::string> cached_model_id(const std::filesystem::path& folder);

}  // namespace quantmill
