#include "quantmill/os/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "descriptor.h"
#include "quantmill/os/io_error.h"

namespace quantmill {

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

bool is_present(const std::filesystem::path& path) noexcept {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

bool is_read_only(const std::filesystem::path& path) noexcept {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  return (status.st_mode & S_IWUSR) == 0 ||
         ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0;
}

void check_writable_folder(const std::filesystem::path& folder) {
  if (::faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    throw io_error(folder, "write in this folder", errno);
  }
}

std::uint64_t allocated_bytes(const std::filesystem::path& path) noexcept {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
}

std::int64_t change_time_ns(const std::filesystem::path& path) noexcept {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return 0;
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

void make_folder(const std::filesystem::path& folder) {
  if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
    throw io_error(folder, "make the folder", errno);
  }
}

void rename_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return;
  const int cause = errno;
  throw io_error(from, "rename it to " + to.string(), cause);
}

void try_remove(const std::filesystem::path& path) noexcept { std::remove(path.c_str()); }

void sync_folder(const std::filesystem::path& folder) {
  Descriptor(folder, O_RDONLY | O_DIRECTORY).sync_with(::fsync);
}

std::shared_ptr<const std::filesystem::path> folder_alias(const std::filesystem::path& folder) {
  struct Alias {
    explicit Alias(const std::filesystem::path& target) : open(target, O_PATH | O_DIRECTORY) {}
    Descriptor open;
    std::filesystem::path path = "/proc/self/fd/" + std::to_string(open.number());
  };
  const auto alias = std::make_shared<const Alias>(folder);
  return {alias, &alias->path};
}

}  // namespace quantmill
