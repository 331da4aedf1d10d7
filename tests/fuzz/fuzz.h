// What the fuzz targets share.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "quantmill/tensor/bytes.h"

namespace quantmill::fuzz {

/// Ends the run, as a finding, unless a promise of the library holds.
inline void expect(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// A copy in a buffer of exactly its size, so that the sanitizer sees a read past either end.
inline Bytes copy_of(std::string_view text) {
  const std::span bytes = std::as_bytes(std::span(text));
  return Bytes(std::vector(bytes.begin(), bytes.end()));
}

}  // namespace quantmill::fuzz
