#include "quantmill/tensor/pages.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/paging.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

/// Widens `bytes` to the start of its first page, as the system calls demand. Empty if not mapped.
paging::Pages mapped_pages(const Bytes& bytes) noexcept {
  if (bytes.mapping() == nullptr || bytes.size() == 0) return {};
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % paging::page_bytes();
  return {const_cast<std::byte*>(bytes.data()) - lead, bytes.size() + lead};
}

}  // namespace

void prefetch_pages(const Bytes& bytes) noexcept {
  if (const auto pages = mapped_pages(bytes); !pages.empty()) paging::prefetch(pages);
}

void populate_pages(const Bytes& bytes) {
  const auto pages = mapped_pages(bytes);
  if (pages.empty()) return;
  const std::error_code failure = paging::populate(*bytes.mapping(), pages);
  if (!failure) return;
  throw Error(ErrorCode::kIo,
              fmt::format("{}: {}", bytes.mapping()->path().string(),
                          failure == std::errc::bad_address
                              ? "the file has shrunk or become unreadable while in use"
                              : failure.message()));
}

void lock_pages(const Bytes& bytes) {
  const auto pages = mapped_pages(bytes);
  if (pages.empty()) return;
  if (const std::error_code failure = paging::lock(pages)) {
    throw Error(ErrorCode::kIo,
                fmt::format("{}: cannot lock {} bytes in memory (see ulimit -l): {}",
                            bytes.mapping()->path().string(), bytes.size(), failure.message()));
  }
}

void unlock_pages(const Bytes& bytes) noexcept {
  if (const auto pages = mapped_pages(bytes); !pages.empty()) paging::unlock(pages);
}

void release_pages(const Bytes& bytes) noexcept {
  if (const auto pages = mapped_pages(bytes); !pages.empty()) paging::release(pages);
}

void release_pages_around(const Bytes& bytes) noexcept {
  if (mapped_pages(bytes).empty()) return;
  // A fault maps no page outside the page table that it fills, which spans 2 MiB with 4 KiB pages.
  // That is a whole number of 16 KiB and 64 KiB pages too.
  constexpr std::uintptr_t kTableSpan = 2 << 20;
  const std::span file = bytes.mapping()->span();
  const std::byte* const end = bytes.data() + bytes.size();
  const auto lead = std::min<std::size_t>(
      reinterpret_cast<std::uintptr_t>(bytes.data()) % kTableSpan, bytes.data() - file.data());
  const auto tail = std::min<std::size_t>(-reinterpret_cast<std::uintptr_t>(end) % kTableSpan,
                                          file.data() + file.size() - end);
  paging::release({const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size() + tail});
}

}  // namespace quantmill
