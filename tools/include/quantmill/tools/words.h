// Sizes and names as people write them. All of it is safe on untrusted text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "quantmill/quant/codec.h"
#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/error.h"

namespace quantmill {

/// The bytes in "4096", "1.9G", "500 MB" or "2GiB", in any letter case. K, M, G and T are powers of
/// 1000, and Ki, Mi, Gi and Ti of 1024. Throws kInvalidArgument unless that is 1 to 2^63 - 1.
std::uint64_t parse_size(std::string_view text);

/// As in "512 B" and "4.92 GB", in powers of 1000.
std::string format_size(std::uint64_t bytes);

/// The GGUF type with this name, in any letter case. Throws kInvalidArgument with a suggestion.
DType parse_type(std::string_view text);

/// The effort level with this name, likewise.
Effort parse_effort(std::string_view text);

/// The error for a `word` that is none of the `known` ones. It suggests the nearest, or lists them.
Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known);

}  // namespace quantmill
