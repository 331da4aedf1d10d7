// What macOS does in place of fast_linux.cpp. QUANTMILL_PLAIN_POSIX builds it on Linux too.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "os/paging.h"
#include "os/posix/calls.h"
#include "quantmill/os/clone.h"
#include "quantmill/os/io_error.h"
#include "quantmill/os/paths.h"

namespace quantmill {

int sync_data(int file) { return ::fsync(file); }

void drop_cached_pages(int /*file*/) noexcept {}

int resize_and_claim(int file, off_t size) {
#ifdef F_PREALLOCATE
  // It adds to what the file has, so a resumed run must not ask again.
  struct stat status {};
  if (::fstat(file, &status) == 0 && status.st_size < size) {
    fstore_t claim{F_ALLOCATEALL, F_PEOFPOSMODE, 0, size - status.st_size, 0};
    if (::fcntl(file, F_PREALLOCATE, &claim) != 0 && foretells_failed_write(errno)) return -1;
  }
#endif
  return ::ftruncate(file, size);
}

bool clone_file(const Mapping& /*source*/, const std::filesystem::path& /*target*/) {
  return false;
}

std::error_code paging::populate(const Mapping& file, Pages pages) noexcept {
  const auto end = static_cast<std::uint64_t>(pages.data() + pages.size() - file.span().data());
  const std::optional<FileStamp> now = FileStamp::of(file.path());
  if (now && now->same_file(file.stamp()) && now->size < end) {
    return std::make_error_code(std::errc::bad_address);
  }
  prefetch(pages);
  touch(pages);
  return {};
}

void paging::prefer_huge(Pages /*memory*/) noexcept {}

std::shared_ptr<const std::filesystem::path> folder_alias(const std::filesystem::path& folder) {
  struct Alias {
    ~Alias() {
      try_remove(link);
      try_remove(link.parent_path());
    }
    std::filesystem::path link;
  };
  std::string home = "/tmp/quantmill-XXXXXX";
  if (::mkdtemp(home.data()) == nullptr) throw io_error(home, "make the folder", errno);
  const auto alias = std::make_shared<Alias>();
  alias->link = home + "/folder";
  if (::symlink(std::filesystem::absolute(folder).c_str(), alias->link.c_str()) != 0) {
    throw io_error(alias->link, "make the link", errno);
  }
  return {alias, &alias->link};
}

}  // namespace quantmill
