#include "console.h"

#include <fmt/core.h>

#include "quantmill/tensor/text.h"

namespace quantmill::cli {

void warn(std::string_view text) { fmt::print(stderr, "warning: {}\n", printable(text)); }

}  // namespace quantmill::cli
