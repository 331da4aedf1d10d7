// What of paths.h is the same on all systems.
#include "quantmill/os/paths.h"

#include "os/descriptor.h"

namespace quantmill {

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::uint64_t allocated_bytes(const std::filesystem::path& path) noexcept {
  FileStatus status;
  return read_status(path, status) ? 0 : status.allocated_bytes;
}

std::int64_t change_time_ns(const std::filesystem::path& path) noexcept {
  FileStatus status;
  return read_status(path, status) ? 0 : status.changed_ns;
}

}  // namespace quantmill
