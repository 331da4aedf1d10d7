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

/// The same for [OUTPUT] [THREADS] under a budget. `label` stands for it in the names of files.
QuantizeWords parse_budget_words(const std::filesystem::path& input,
                                 std::span<const std::string> words, const Budget& budget,
                                 std::string_view label);

/// The items of a list that commas separate, without the spaces around them.
std::vector<std::string> comma_items(const std::string& list);

}  // namespace quantmill::cli
