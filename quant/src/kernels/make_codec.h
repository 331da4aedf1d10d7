// Turns a format into the functions that the kernel set exports.
#pragma once

#include "feedback/feedback_encoder.h"
#include "reading/block_products.h"
#include "reading/decoder.h"

namespace quantmill::QUANTMILL_TARGET {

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
  if constexpr (is_multipliable(Format::kType)) codec.products = block_products<Format>();
  return codec;
}

}  // namespace quantmill::QUANTMILL_TARGET

/// Defines the codec of the format with this name in the type list.
#define QUANTMILL_CODEC(name) extern constinit const Codec kCodec##name = make_codec<name>()
