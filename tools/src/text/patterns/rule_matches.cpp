#include "text/rule_matches.h"

#include <re2/set.h>

#include <algorithm>
#include <map>

#include "text/patterns/look_ahead_pattern.h"
#include "text/patterns/syntax.h"

namespace quantmill {
namespace {

constexpr std::size_t kLongestPattern = 2048;

/// The budget is for the automaton and its cache of states, and is taken only as it is needed.
RE2::Options options_for_set(std::span<const TypeRule> rules) {
  std::int64_t bytes = 64 << 20;
  for (const TypeRule& rule : rules) bytes += std::ssize(rule.pattern) << 10;
  RE2::Options options = pattern_options();
  options.set_max_mem(bytes);
  return options;
}

}  // namespace

struct RuleSet::Patterns {
  explicit Patterns(std::span<const TypeRule> rules)
      : set(options_for_set(rules), RE2::UNANCHORED) {}

  RE2::Set set;
  std::vector<std::size_t> rules_of_set;
  std::map<std::size_t, LookAheadPattern> others;
};

RuleSet::RuleSet(std::span<const TypeRule> rules) : patterns_(std::make_unique<Patterns>(rules)) {
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const std::string& pattern = rules[i].pattern;
    if (pattern.size() > kLongestPattern) {
      throw pattern_refusal(pattern, "is longer than 2048 bytes");
    }
    if (LookAheadPattern::has_look_ahead(pattern)) {
      patterns_->others.try_emplace(i, pattern);
    } else if (patterns_->set.Add(pattern, nullptr) >= 0) {
      patterns_->rules_of_set.push_back(i);
    } else {
      check_compiled(pattern, RE2(pattern, pattern_options()));  // It knows why.
    }
  }
  if (!patterns_->rules_of_set.empty() && !patterns_->set.Compile()) {
    throw Error(ErrorCode::kInvalidArgument, "the patterns together repeat too much");
  }
}

RuleSet::~RuleSet() = default;

std::vector<std::size_t> RuleSet::found_in(std::string_view name) const {
  std::vector<int> members;
  if (!patterns_->rules_of_set.empty()) patterns_->set.Match(name, &members);
  std::vector<std::size_t> found;
  found.reserve(members.size());
  for (const int member : members) found.push_back(patterns_->rules_of_set[member]);
  for (const auto& [rule, pattern] : patterns_->others) {
    if (pattern.is_found_in(name)) found.push_back(rule);
  }
  std::ranges::sort(found);
  return found;
}

RuleMatches match_rules(std::span<const TypeRule> rules, std::span<const std::string_view> names) {
  const RuleSet set(rules);
  RuleMatches matches;
  std::vector<bool> is_used(rules.size());
  for (const std::string_view name : names) {
    const std::vector<std::size_t> found = set.found_in(name);
    matches.winners.push_back(found.empty() ? nullptr : &rules[found.front()]);
    for (const std::size_t rule : found) is_used[rule] = true;
  }
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (!is_used[i]) matches.unused.push_back(&rules[i]);
  }
  return matches;
}

}  // namespace quantmill
