// Files that share their blocks on the disk.
#pragma once

#include <filesystem>

#include "quantmill/tensor/mapping.h"

namespace quantmill {

/// Gives `target`, which exists and is no longer, the bytes of `source` without copying them. False
/// if the system cannot, as on ext4 or across file systems, or if `source` has changed since it was
/// mapped; `target` may then have some of them. Throws kIo if either cannot be opened.
bool clone_file(const Mapping& source, const std::filesystem::path& target);

}  // namespace quantmill
