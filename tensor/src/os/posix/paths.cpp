#include "quantmill/os/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "os/descriptor.h"
#include "quantmill/os/io_error.h"

namespace quantmill {

bool is_present(const std::filesystem::path& path) noexcept {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

bool is_link(const std::filesystem::path& path) noexcept {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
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

void remove_file(const std::filesystem::path& path) {
  if (std::remove(path.c_str()) != 0 && errno != ENOENT) throw io_error(path, "remove it", errno);
}

void try_remove(const std::filesystem::path& path) noexcept { std::remove(path.c_str()); }

void sync_folder(const std::filesystem::path& folder) {
  const Descriptor open(folder, SystemFile::Mode::kRead);
  open.sync();
}

}  // namespace quantmill
