// Turns a format into the functions that the kernel set exports.
#pragma once

#include <new>
#include <type_traits>

#include "kernels/feedback_encoder.h"

namespace quantmill::QUANTMILL_TARGET {

template <class Format>
__attribute__((flatten)) void decode_blocks(const Byte* __restrict blocks, std::size_t count,
                                            float* __restrict values) noexcept {
  if constexpr (requires { Format::decode(blocks, values); }) {
    for (std::size_t k = 0; k < count; ++k) {
      Format::decode(blocks + k * Format::kBytes, values + k * Format::kValues);
    }
  } else {
    // Unpacking is a long chain of dependent steps, so it runs ahead of the stores that wait for
    // it.
    using Parts = decltype(Format::unpack(blocks));
    constexpr std::size_t kAhead = std::is_empty_v<Parts> ? 0 : Format::kValues < 256 ? 3 : 1;
    Parts parts[kAhead + 1];
    for (std::size_t k = 0; k < count + kAhead; ++k) {
      if (k < count)
        new (&parts[k % (kAhead + 1)]) Parts(Format::unpack(blocks + k * Format::kBytes));
      if (k + 1 <= kAhead) continue;
      const std::size_t due = k - kAhead;
      Format::decode(blocks + due * Format::kBytes, parts[due % (kAhead + 1)],
                     values + due * Format::kValues);
    }
  }
}

template <class Format>
bool blocks_are_finite(const Byte* blocks, std::size_t count) noexcept {
  for (std::size_t k = 0; k < count; ++k) {
    if (!Format::is_finite(blocks + k * Format::kBytes)) return false;
  }
  return true;
}

template <class Format>
constexpr Codec make_codec() {
  Codec codec = {decode_blocks<Format>, encode_blocks<Format>, blocks_are_finite<Format>,
                 Format::kLargest};
  if constexpr (takes_feedback(Format::kType)) {
    codec.encode_with_feedback = encode_with_feedback<Format>;
  }
  return codec;
}

}  // namespace quantmill::QUANTMILL_TARGET

/// Defines the codec of the format with this name in the type list.
#define QUANTMILL_CODEC(name) extern constinit const Codec kCodec##name = make_codec<name>()
