// What each system supplies for pages of memory. A run of pages starts where a page does.
#pragma once

#include <cstddef>
#include <span>
#include <system_error>

#include "quantmill/tensor/mapping.h"

namespace quantmill::paging {

using Pages = std::span<std::byte>;

inline constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

std::size_t page_bytes() noexcept;

void prefetch(Pages pages) noexcept;
/// Gives bad_address if the file no longer has the pages.
std::error_code populate(const Mapping& file, Pages pages) noexcept;
std::error_code lock(Pages pages) noexcept;
void unlock(Pages pages) noexcept;
void release(Pages pages) noexcept;

/// Asks for huge pages behind memory that belongs to no file, and is aligned to one.
void prefer_huge(Pages memory) noexcept;

/// Reads a byte of each page, for systems that have no call to map them all.
inline void touch(Pages pages) noexcept {
  const volatile std::byte* const bytes = pages.data();
  for (std::size_t at = 0; at < pages.size(); at += page_bytes()) {
    [[maybe_unused]] const std::byte byte = bytes[at];
  }
}

}  // namespace quantmill::paging
