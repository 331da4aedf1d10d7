// The words of `quantmill quantize` after INPUT: [OUTPUT] PRESET [THREADS].
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/tools/quantize.h"

namespace quantmill::cli {

struct QuantizeWords {
  std::vector<Target> targets;
  std::optional<int> threads;
};

/// If something else chooses the types, the preset may be left out. Throws kInvalidArgument.
QuantizeWords parse_quantize_words(const std::filesystem::path& input,
                                   std::span<const std::string> words, bool preset_is_optional);

/// The same beside budgets, where the words are [OUTPUT] [THREADS], or FOLDER/ PRESET [THREADS].
QuantizeWords parse_budget_words(const std::filesystem::path& input,
                                 std::span<const std::string> words,
                                 std::span<const Budget> budgets);

/// As comma_items(), but a list with no item is one that is empty, for its parser to refuse.
std::vector<std::string> target_items(const std::string& list);

/// The items of a list that commas separate, without the spaces around them.
std::vector<std::string> comma_items(const std::string& list);

}  // namespace quantmill::cli
