#include "quantmill/os/io_error.h"

#include <fmt/core.h>

#include <system_error>

namespace quantmill {

Error io_error(const std::filesystem::path& path, std::string_view action, int cause) {
  return {ErrorCode::kIo, fmt::format("{}: cannot {}: {}", path.string(), action,
                                      std::generic_category().message(cause))};
}

}  // namespace quantmill
