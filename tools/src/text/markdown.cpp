#include "quantmill/tools/text/markdown.h"

#include <fmt/core.h>

#include "quantmill/tensor/text.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

bool is_letter_or_digit(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

}  // namespace

std::string markdown_text(std::string_view text) {
  std::string result;
  const std::string shown = printable(text);
  const auto is_in_word = [&](std::size_t i) {
    return i < shown.size() && is_letter_or_digit(shown[i]);
  };
  for (std::size_t i = 0; i < shown.size(); ++i) {
    // Within a word, as in Q4_K_M, an underscore means nothing.
    const bool is_markup = shown[i] == '_' ? !is_in_word(i - 1) || !is_in_word(i + 1)
                                           : contains("\\`*[]<>|&~$:@", {&shown[i], 1});
    // A colon before a space begins neither an address nor an emoji.
    if (is_markup && shown.compare(i, 2, ": ") != 0) result += '\\';
    result += shown[i];
  }
  return result;
}

std::string markdown_file_link(std::string_view path) {
  std::string address;
  for (const char c : path) {
    const bool is_plain = is_letter_or_digit(c) || contains("-._/", {&c, 1});
    address += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return fmt::format("[{}](./{})", markdown_text(path), address);
}

std::string markdown_table(std::string_view sides, std::span<const std::vector<std::string>> rows) {
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    for (const std::string& cell : row) table += fmt::format("| {} ", cell);
    table += "|\n";
    if (&row != &rows.front()) continue;
    for (std::size_t i = 0; i < row.size(); ++i) table += sides.at(i) == '<' ? "|---" : "|--:";
    table += "|\n";
  }
  return table;
}

}  // namespace quantmill
