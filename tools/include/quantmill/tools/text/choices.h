// Names that people pick from a list, and hints for those that they misspell. All of it is safe on
// untrusted text.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "quantmill/quant/codec.h"
#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/error.h"

namespace quantmill {

/// The GGUF type with this name, in any letter case. Throws kInvalidArgument with a suggestion.
DType parse_type(std::string_view text);

/// The effort level with this name, likewise.
Effort parse_effort(std::string_view text);

/// Those of the `known` words that are nearest, if they are at most two letters away.
std::vector<std::string_view> nearest_words(std::string_view word,
                                            std::span<const std::string_view> known);

/// The error for a `word` that is none of the `known` ones. It suggests the nearest, or lists them.
Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known);
Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known,
                   std::span<const std::string_view> nearest);

}  // namespace quantmill
