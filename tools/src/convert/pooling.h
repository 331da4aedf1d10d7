// The modules that Sentence Transformers puts after a model.
#pragma once

#include <cstdint>
#include <optional>

#include "convert/folder/folder.h"

namespace quantmill {

/// llama.cpp's pooling_type, if the folder has a pooling module. Throws kUnsupported for a kind of
/// pooling or a further module that llama.cpp would not compute.
std::optional<std::uint32_t> read_pooling(Folder& folder);

}  // namespace quantmill
