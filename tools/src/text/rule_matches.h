// Matching --tensor-type patterns against names.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "quantmill/tools/text/type_rules.h"

namespace quantmill {

/// Rules that are tried all at once, in time that grows with the name and not with their number.
/// One with look-aheads or ".*" is tried by itself, on the names that have the text which it needs.
class RuleSet {
 public:
  /// Throws kInvalidArgument for a bad pattern.
  explicit RuleSet(std::span<const TypeRule> rules);
  ~RuleSet();

  /// The places of the rules that match, in rising order.
  std::vector<std::size_t> found_in(std::string_view name) const;

  /// The first of those. The others are only noted for has_matched(), so many rules that all match
  /// cost no more than one.
  std::optional<std::size_t> first_in(std::string_view name);

  /// Whether the rule matches any name that first_in() was given.
  bool has_matched(std::size_t rule) const;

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
