// A model in a file that the caller has opened.
#pragma once

#include <cstdint>
#include <optional>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// As Model::open_at(), for a regular file that is open for reading, even one without a name. The
/// descriptor stays the caller's, who may close it at once.
Model open_descriptor(int descriptor, std::uint64_t offset = 0,
                      std::optional<std::uint64_t> size = std::nullopt);

}  // namespace quantmill
