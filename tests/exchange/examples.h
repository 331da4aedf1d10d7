// Inputs that the exchange tests share.
#pragma once

#include <string_view>

#include "quantmill/tensor/tensor.h"

namespace quantmill::test {

/// A copy in a buffer of exactly its size, where a sanitizer sees any read past the end.
inline Bytes bytes_of(std::string_view text) {
  return Bytes::copy_of(std::as_bytes(std::span(text)));
}

inline Tensor two_by_three() {
  return Tensor::from_values({2, 3}, std::array<std::int16_t, 6>{1, 2, 3, 4, 5, -6});
}

}  // namespace quantmill::test
