#include "quantmill/tensor/pages.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "huge_pages.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {
namespace {

/// MADV_POPULATE_READ, which the C library names only since glibc 2.35.
constexpr int kPopulateRead = 22;

/// Widens `bytes` to the start of its first page, as the system calls demand. Empty if not mapped.
std::span<std::byte> mapped_pages(const Bytes& bytes) noexcept {
  if (bytes.mapping() == nullptr || bytes.size() == 0) return {};
  static const auto page_bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_bytes;
  return {const_cast<std::byte*>(bytes.data()) - lead, bytes.size() + lead};
}

}  // namespace

void prefetch_pages(const Bytes& bytes) noexcept {
  // One request reads no more than the device's read-ahead window, which is 128 KiB by default.
  constexpr std::size_t kWindow = 128 << 10;
  const std::span pages = mapped_pages(bytes);
  for (std::size_t at = 0; at < pages.size(); at += kWindow) {
    ::madvise(pages.data() + at, std::min(kWindow, pages.size() - at), MADV_WILLNEED);
  }
}

void populate_pages(const Bytes& bytes) {
  const std::span pages = mapped_pages(bytes);
  if (pages.empty() || ::madvise(pages.data(), pages.size(), kPopulateRead) == 0) return;
  const int cause = errno;
  if (cause == EINVAL) return;
  throw Error(ErrorCode::kIo,
              fmt::format("{}: {}", bytes.mapping()->path().string(),
                          cause == EFAULT ? "the file has shrunk or become unreadable while in use"
                                          : std::generic_category().message(cause)));
}

void lock_pages(const Bytes& bytes) {
  const std::span pages = mapped_pages(bytes);
  if (pages.empty() || ::mlock(pages.data(), pages.size()) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorCode::kIo, fmt::format("{}: cannot lock {} bytes in memory (see ulimit -l): {}",
                                          bytes.mapping()->path().string(), bytes.size(), cause));
}

void unlock_pages(const Bytes& bytes) noexcept {
  const std::span pages = mapped_pages(bytes);
  if (!pages.empty()) ::munlock(pages.data(), pages.size());
}

void release_pages(const Bytes& bytes) noexcept {
  const std::span pages = mapped_pages(bytes);
  if (!pages.empty()) ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void release_pages_around(const Bytes& bytes) noexcept {
  if (mapped_pages(bytes).empty()) return;
  // A fault maps no page outside the page table that it fills, which spans 2 MiB with 4 KiB pages.
  constexpr std::uintptr_t kTableSpan = 2 << 20;
  const std::span file = bytes.mapping()->span();
  const std::byte* const end = bytes.data() + bytes.size();
  const auto lead = std::min<std::size_t>(
      reinterpret_cast<std::uintptr_t>(bytes.data()) % kTableSpan, bytes.data() - file.data());
  const auto tail = std::min<std::size_t>(-reinterpret_cast<std::uintptr_t>(end) % kTableSpan,
                                          file.data() + file.size() - end);
  ::madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size() + tail, MADV_DONTNEED);
}

void prefer_huge_pages(void* memory, std::size_t bytes) noexcept {
  ::madvise(memory, bytes, MADV_HUGEPAGE);
}

}  // namespace quantmill
