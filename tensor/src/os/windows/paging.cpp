#include "os/paging.h"

#include <atomic>

#include "os/windows/calls.h"

namespace quantmill::paging {
namespace {

/// The one call that releases pages also unlocks them, so a program that locks any releases none.
std::atomic<bool> has_locked = false;

}  // namespace

std::size_t page_bytes() noexcept { return 4096; }

void prefetch(Pages pages) noexcept {
  WIN32_MEMORY_RANGE_ENTRY range{pages.data(), pages.size()};
  ::PrefetchVirtualMemory(::GetCurrentProcess(), 1, &range, 0);
}

// A file cannot shrink while it is mapped.
std::error_code populate(const Mapping& /*file*/, Pages pages) noexcept {
  prefetch(pages);
  touch(pages);
  return {};
}

std::error_code lock(Pages pages) noexcept {
  has_locked = true;
  if (::VirtualLock(pages.data(), pages.size())) return {};
  // A process may lock only a little less than the least size of its working set.
  const HANDLE self = ::GetCurrentProcess();
  const SIZE_T more = pages.size() + (1 << 20);
  SIZE_T least = 0;
  SIZE_T most = 0;
  const bool is_locked = ::GetProcessWorkingSetSize(self, &least, &most) &&
                         ::SetProcessWorkingSetSize(self, least + more, most + more) &&
                         ::VirtualLock(pages.data(), pages.size());
  return is_locked ? std::error_code() : usual_error();
}

void unlock(Pages pages) noexcept { ::VirtualUnlock(pages.data(), pages.size()); }

void release(Pages pages) noexcept {
  if (!has_locked) unlock(pages);
}

// Large pages need a privilege that users lack.
void prefer_huge(Pages /*memory*/) noexcept {}

}  // namespace quantmill::paging
