// Numbers in text, whatever the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <type_traits>

#include "quantmill/tensor/text.h"

namespace quantmill {

/// The number that all of `text` spells, if a T can hold it.
template <class T>
std::optional<T> to_number(std::string_view text) {
  if constexpr (std::is_floating_point_v<T>) {
    return parse_real<T>(text);
  } else {
    T value{};
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
  }
}

}  // namespace quantmill
