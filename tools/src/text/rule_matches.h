// Matching --tensor-type patterns against names.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "quantmill/tools/text/type_rules.h"

namespace quantmill {

struct RuleMatches {
  std::vector<const TypeRule*> winners;  ///< For each name the first rule that matches, or null.
  std::vector<const TypeRule*> unused;   ///< The rules that match no name.
};

/// Throws kInvalidArgument for a bad pattern.
RuleMatches match_rules(std::span<const TypeRule> rules, std::span<const std::string_view> names);

}  // namespace quantmill
