// The calls that only Linux has. fast_plain.cpp does without them.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "os/descriptor.h"
#include "os/paging.h"
#include "os/posix/calls.h"
#include "quantmill/os/clone.h"
#include "quantmill/os/paths.h"

namespace quantmill {

int sync_data(int file) { return ::fdatasync(file); }

void drop_cached_pages(int file) noexcept { ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED); }

int resize_and_claim(int file, off_t size) {
  if (::ftruncate(file, size) != 0) return -1;
  if (size == 0 || despite_signals([&] { return ::fallocate(file, 0, 0, size); }) == 0) return 0;
  return foretells_failed_write(errno) ? -1 : 0;
}

bool clone_file(const Mapping& source, const std::filesystem::path& target) {
  // FICLONE, which the headers of kernels before 4.5 do not name.
  constexpr auto kCloneRequest = _IOW(0x94, 9, int);
  const Descriptor from(source.path(), SystemFile::Mode::kRead);
  const Descriptor to(target, SystemFile::Mode::kUpdate);
  return from.status().stamp == source.stamp() &&
         despite_signals([&] { return ::ioctl(to.handle(), kCloneRequest, from.handle()); }) == 0;
}

std::error_code paging::populate(const Mapping& /*file*/, Pages pages) noexcept {
  // MADV_POPULATE_READ, which the C library names only since glibc 2.35.
  constexpr int kPopulateRead = 22;
  if (::madvise(pages.data(), pages.size(), kPopulateRead) == 0 || errno == EINVAL) return {};
  return {errno, std::generic_category()};
}

void paging::prefer_huge(Pages memory) noexcept {
  ::madvise(memory.data(), memory.size(), MADV_HUGEPAGE);
}

std::shared_ptr<const std::filesystem::path> folder_alias(const std::filesystem::path& folder) {
  struct Alias {
    explicit Alias(const std::filesystem::path& target)
        : number(open_above_streams(target, O_PATH | O_DIRECTORY)) {}
    ~Alias() { ::close(number); }
    int number;
    std::filesystem::path path = "/proc/self/fd/" + std::to_string(number);
  };
  const auto alias = std::make_shared<const Alias>(folder);
  return {alias, &alias->path};
}

}  // namespace quantmill
