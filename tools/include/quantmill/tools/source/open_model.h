// Opening a model in either format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// Opens a GGUF model, or safetensors given as a file, a shard, an index or a folder. The tensors
/// and the metadata are as they are stored. Only GGUF has Model::shards().
Model open_model(const std::filesystem::path& path);

struct OpenedModel {
  Model model;
  std::filesystem::path path;  ///< As it was given.
  /// Paths that may stand for the whole model beside those of its shards: an index, a folder.
  std::vector<std::filesystem::path> other_paths = {};
  /// What its format forbids, but leaves the tensors whole.
  std::vector<std::string> faults = {};
  std::vector<std::string> warnings = {};
};

/// As open_model(), but it passes such faults. With `shard_only` it reads that one file alone.
OpenedModel open_to_inspect(const std::filesystem::path& path, bool shard_only = false);

}  // namespace quantmill
