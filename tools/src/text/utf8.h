// Refusing typed text that is not UTF-8.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {

/// Throws kInvalidArgument with the line and column of the first fault. `what` is as "the value".
/// The text starts at `line` and `column`.
inline void require_utf8(std::string_view text, std::string_view what, std::size_t line = 1,
                         std::size_t column = 1) {
  if (is_utf8(text)) return;
  constexpr std::size_t kLongestCharacter = 4;
  for (std::size_t size = 1; size <= std::min(kLongestCharacter, text.size()); ++size) {
    if (!is_utf8(text.substr(0, size))) continue;
    column = text.front() == '\n' ? 1 : column + 1;
    line += text.front() == '\n' ? 1 : 0;
    text.remove_prefix(size);
    size = 0;
  }
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("{} is not UTF-8: line {} has the byte {} at column {}", what, line,
                          printable(text.substr(0, 1)), column));
}

}  // namespace quantmill
