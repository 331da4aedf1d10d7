// Small operations on ASCII text that do not depend on the locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace quantmill {

inline constexpr std::string_view kSpaces = " \t\r\n\v\f";

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

template <class Words>
std::string joined(const Words& words, std::string_view separator) {
  std::string result;
  std::string_view before;
  for (const auto& word : words) {
    result.append(before).append(word);
    before = separator;
  }
  return result;
}

/// The number that all of `text` spells, if a T can hold it.
template <class T>
std::optional<T> to_number(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace quantmill
