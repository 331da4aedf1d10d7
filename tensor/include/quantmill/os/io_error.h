// The error for what the system refuses.
#pragma once

#include <filesystem>
#include <string_view>

#include "quantmill/tensor/error.h"

namespace quantmill {

/// As in "out.gguf: cannot write: No space left on device". `cause` is a number of <cerrno>.
Error io_error(const std::filesystem::path& path, std::string_view action, int cause);

}  // namespace quantmill
