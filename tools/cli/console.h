// What commands say on standard error.
#pragma once

#include <string_view>

namespace quantmill::cli {

/// Prints one line. The text may come from a file.
void warn(std::string_view text);

}  // namespace quantmill::cli
