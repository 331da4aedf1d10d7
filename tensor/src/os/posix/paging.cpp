#include "os/paging.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace quantmill::paging {

std::size_t page_bytes() noexcept {
  static const auto bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return bytes;
}

void prefetch(Pages pages) noexcept {
  // One request reads no more than the device's read-ahead window, which is 128 KiB by default.
  constexpr std::size_t kWindow = 128 << 10;
  for (std::size_t at = 0; at < pages.size(); at += kWindow) {
    ::madvise(pages.data() + at, std::min(kWindow, pages.size() - at), MADV_WILLNEED);
  }
}

std::error_code lock(Pages pages) noexcept {
  if (::mlock(pages.data(), pages.size()) == 0) return {};
  return {errno, std::generic_category()};
}

void unlock(Pages pages) noexcept { ::munlock(pages.data(), pages.size()); }

void release(Pages pages) noexcept { ::madvise(pages.data(), pages.size(), MADV_DONTNEED); }

}  // namespace quantmill::paging
