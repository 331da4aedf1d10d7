// Opening a model in either format.
#pragma once

#include <filesystem>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// Opens a GGUF model, or safetensors given as a file, a shard, an index or a folder. The tensors
/// and the metadata are as they are stored.
Model open_model(const std::filesystem::path& path);

}  // namespace quantmill
