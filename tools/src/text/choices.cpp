#include "quantmill/tools/text/choices.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "text/ascii.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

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

std::vector<std::string_view> nearest_words(std::string_view word,
                                            std::span<const std::string_view> known) {
  const std::string typed = bare_word(word);
  std::size_t least = 3;
  std::vector<std::string_view> nearest;
  for (const std::string_view candidate : known) {
    const std::string bare = bare_word(candidate);
    if (std::max(bare.size(), typed.size()) - std::min(bare.size(), typed.size()) > 2) continue;
    const std::size_t distance = edit_distance(typed, bare);
    if (distance < least) nearest.clear();
    least = std::min(least, distance);
    if (distance == least && distance < 3) nearest.push_back(candidate);
  }
  return nearest;
}

Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known) {
  return unknown_word(kind, word, known, nearest_words(word, known));
}

Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> known,
                   std::span<const std::string_view> nearest) {
  const std::string hint = nearest.empty() ? "choose from " + joined(known, ", ")
                                           : "did you mean " + joined(nearest, " or ") + "?";
  return {ErrorCode::kInvalidArgument, fmt::format("unknown {} \"{}\"; {}", kind, word, hint)};
}

}  // namespace quantmill
