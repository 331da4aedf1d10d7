// Matching --tensor-type patterns against names.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "quantmill/tools/text/type_rules.h"

namespace quantmill {

/// Rules that are tried all at once, in time that grows with the name and not with their number.
/// Only those that have look-aheads are tried one by one.
class RuleSet {
 public:
  /// Throws kInvalidArgument for a bad pattern.
  explicit RuleSet(std::span<const TypeRule> rules);
  ~RuleSet();

  /// The places of the rules that match, in rising order.
  std::vector<std::size_t> found_in(std::string_view name) const;

 private:
  struct Patterns;
  std::unique_ptr<Patterns> patterns_;
};

struct RuleMatches {
  std::vector<const TypeRule*> winners;  ///< For each name the first rule that matches, or null.
  std::vector<const TypeRule*> unused;   ///< The rules that match no name.
};

/// Throws kInvalidArgument for a bad pattern.
RuleMatches match_rules(std::span<const TypeRule> rules, std::span<const std::string_view> names);

}  // namespace quantmill
