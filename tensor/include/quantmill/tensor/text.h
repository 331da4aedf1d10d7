// Handling of names and other text that may come from an untrusted file.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace quantmill {

/// The same bytes, unchecked.
inline std::string_view as_text(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// `text` as one line of valid UTF-8 that a terminal only displays: control characters, direction
/// overrides and invalid bytes become escapes such as \x1b. Applying it twice changes nothing more.
std::string printable(std::string_view text);

/// Whether `text` is valid UTF-8.
bool is_utf8(std::string_view text) noexcept;

/// Whether two names are the same apart from the case of ASCII letters.
bool equal_ignoring_case(std::string_view a, std::string_view b) noexcept;

/// The number that all of `text` spells, as std::from_chars reads it, which on macOS takes no
/// floats. Empty unless a T can hold it. T is float or double.
template <class T>
std::optional<T> parse_real(std::string_view text);

}  // namespace quantmill
