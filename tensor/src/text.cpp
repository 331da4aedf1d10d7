#include "quantmill/tensor/text.h"

#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cmath>

namespace quantmill {
namespace {

namespace utf = boost::locale::utf;

/// Whether a terminal would act on the character instead of showing it.
bool is_control(utf::code_point c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* next = at;
    const utf::code_point c = utf::utf_traits<char>::decode(next, text.end());
    if (c == utf::illegal || c == utf::incomplete) {
      next = at + 1;
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at));
    } else if (c == '\n') {
      result += "\\n";
    } else if (is_control(c)) {
      result += c < 0x80 ? fmt::format("\\x{:02x}", c) : fmt::format("\\u{:04x}", c);
    } else {
      result.append(at, next);
    }
    at = next;
  }
  return result;
}

bool is_utf8(std::string_view text) noexcept {
  for (const auto* at = text.begin(); at != text.end();) {
    const utf::code_point c = utf::utf_traits<char>::decode(at, text.end());
    if (c == utf::illegal || c == utf::incomplete) return false;
  }
  return true;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) noexcept {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

template <class T>
std::optional<T> parse_real(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  // Before version 4, it rounds what is out of range to zero or infinity without a word.
  const bool spells_nonzero = text.find_first_of("123456789") < text.find_first_of("eE");
  if (spells_nonzero && (value == 0 || std::isinf(value))) return std::nullopt;
  return value;
}

template std::optional<float> parse_real(std::string_view text);
template std::optional<double> parse_real(std::string_view text);

}  // namespace quantmill
