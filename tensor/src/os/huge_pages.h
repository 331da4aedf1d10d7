// A hint on memory that belongs to no file.
#pragma once

#include <cstddef>

namespace quantmill {

inline constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

/// Asks for huge pages behind `memory`, which is aligned to one.
void prefer_huge_pages(void* memory, std::size_t bytes) noexcept;

}  // namespace quantmill
