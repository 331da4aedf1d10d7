#include "quantmill/tools/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <vector>

#include "quantmill/tensor/text.h"
#include "text_tools.h"

namespace quantmill {
namespace {

/// The bytes in one of `unit`, or 0 if it is no unit.
std::uint64_t unit_bytes(std::string_view unit) {
  const std::string name = lower_case(unit);
  if (name.empty() || name == "b") return 1;
  std::uint64_t decimal = 1;
  std::uint64_t binary = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    decimal *= 1000;
    binary *= 1024;
    if (name == prefix || name == prefix + "b") return decimal;
    if (name == prefix + "i" || name == prefix + "ib") return binary;
  }
  return 0;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t changed = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({changed, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// A word without its case and separators, which are what people most often get wrong.
std::string bare_word(std::string_view word) {
  std::string result = lower_case(word);
  std::erase_if(result, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return result;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string_view size = trimmed(text);
  const std::string_view number = size.substr(0, size.find_first_not_of("0123456789."));
  const std::uint64_t unit = unit_bytes(trimmed(size.substr(number.size())));
  // Integer arithmetic, so that 1.9G is exactly 1900000000. 24 digits of Ti fit in 128 bits.
  __uint128_t digits = 0;
  __uint128_t divisor = 1;
  const std::size_t point = number.find('.');
  const bool readable = number.size() <= 24 && point == number.rfind('.');
  for (std::size_t i = 0; readable && i < number.size(); ++i) {
    if (i == point) continue;
    digits = digits * 10 + static_cast<unsigned>(number[i] - '0');
    if (i > point) divisor *= 10;
  }
  const __uint128_t bytes = digits * unit / divisor;
  const bool part_of_a_byte = unit == 1 && digits % divisor != 0;
  if (bytes == 0 || part_of_a_byte || bytes > std::numeric_limits<std::int64_t>::max()) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("\"{}\" is not a size; write one such as 4096, 500MB, 1.9G or 2GiB", text));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"kB", "MB", "GB", "TB", "PB", "EB"};
  double value = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; value >= 999.995; ++unit) value /= 1000;
  return fmt::format("{:.2f} {}", value, kUnits[unit]);
}

DType parse_type(std::string_view text) {
  const auto type = type_from_name(trimmed(text));
  if (type && is_gguf_type(*type)) return *type;
  std::vector<std::string_view> names(kGgufTypes.size());
  std::ranges::transform(kGgufTypes, names.begin(), &TypeInfo::name);
  throw unknown_word("type", text, names);
}

Effort parse_effort(std::string_view text) {
  if (const std::optional<Effort> effort = effort_from_name(trimmed(text))) return *effort;
  throw unknown_word("effort", text,
                     std::array{effort_name(Effort::kFast), effort_name(Effort::kNormal),
                                effort_name(Effort::kBest)});
}

Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known) {
  const std::string typed = bare_word(word);
  std::size_t least = 3;
  std::vector<std::string_view> nearest;
  for (const std::string_view candidate : known) {
    const std::size_t distance = edit_distance(typed, bare_word(candidate));
    if (distance < least) nearest.clear();
    least = std::min(least, distance);
    if (distance == least && distance < 3) nearest.push_back(candidate);
  }
  const std::string hint = nearest.empty() ? "choose from " + joined(known, ", ")
                                           : "did you mean " + joined(nearest, " or ") + "?";
  return {ErrorCode::kInvalidArgument, fmt::format("unknown {} \"{}\"; {}", kind, word, hint)};
}

}  // namespace quantmill
