// Lists in tables, written as words with a space between them.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace quantmill {

template <class Predicate>
constexpr bool any_word(std::string_view words, const Predicate& holds) {
  while (!words.empty()) {
    const std::size_t end = std::min(words.find(' '), words.size());
    if (holds(words.substr(0, end))) return true;
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return false;
}

constexpr bool has_word(std::string_view words, std::string_view word) {
  return any_word(words, [&](std::string_view each) { return each == word; });
}

inline std::vector<std::string_view> words_of(std::string_view words) {
  std::vector<std::string_view> list;
  any_word(words, [&](std::string_view word) {
    list.push_back(word);
    return false;
  });
  return list;
}

}  // namespace quantmill
