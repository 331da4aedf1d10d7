#include "text/rule_matches.h"

#include <re2/set.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "text/patterns/conditions.h"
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

/// Of each rule's conditions, the one that the fewest rules share, and of those the longest.
std::vector<std::string> rarest_conditions(std::span<const std::vector<std::string>> all) {
  std::map<std::string_view, std::size_t> users;
  for (const std::vector<std::string>& conditions : all) {
    for (const std::string& condition : conditions) ++users[condition];
  }
  const auto rank = [&](const std::string& condition) {
    return std::pair(users.at(condition), -std::ssize(condition));
  };
  std::vector<std::string> rarest;
  rarest.reserve(all.size());
  for (const std::vector<std::string>& conditions : all)
    rarest.push_back(*std::ranges::min_element(conditions, {}, rank));
  return rarest;
}

}  // namespace

struct RuleSet::Patterns {
  /// The rules that can match only where one member of the set does.
  struct Group {
    std::vector<std::size_t> rules;      ///< In rising order.
    std::vector<std::size_t> unmatched;  ///< Those that first_in() has not yet seen to match.
  };

  explicit Patterns(std::span<const TypeRule> rules)
      : set(options_for_set(rules), RE2::UNANCHORED), has_matched(rules.size()) {}

  std::vector<int> groups_for(std::string_view name) const {
    std::vector<int> members;
    if (!groups.empty()) set.Match(name, &members);
    return members;
  }

  /// For a rule of one of the name's groups.
  bool matches(std::size_t rule, std::string_view name) const {
    if (const auto found = look_aheads.find(rule); found != look_aheads.end())
      return found->second.is_found_in(name);
    const auto found = wholes.find(rule);
    return found == wholes.end() || RE2::PartialMatch(name, found->second);
  }

  RE2::Set set;
  std::vector<Group> groups;  ///< One for each member of the set.
  std::map<std::size_t, LookAheadPattern> look_aheads;
  std::map<std::size_t, RE2> wholes;  ///< The other rules of which the set has only a part.
  std::vector<bool> has_matched;
};

RuleSet::RuleSet(std::span<const TypeRule> rules) : patterns_(std::make_unique<Patterns>(rules)) {
  std::vector<std::vector<std::string>> all_conditions(rules.size());
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const std::string& pattern = rules[i].pattern;
    if (pattern.size() > kLongestPattern) {
      throw pattern_refusal(pattern, "is longer than 2048 bytes");
    }
    all_conditions[i] = conditions_of(pattern);
    if (LookAheadPattern::has_look_ahead(pattern)) {
      patterns_->look_aheads.try_emplace(i, pattern);
    } else if (all_conditions[i] != std::vector{pattern}) {
      check_compiled(pattern,
                     patterns_->wholes.try_emplace(i, pattern, pattern_options()).first->second);
    }
  }
  const std::vector<std::string> conditions = rarest_conditions(all_conditions);
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const auto [place, is_new] = places.try_emplace(conditions[i], places.size());
    if (is_new) {
      if (patterns_->set.Add(conditions[i], nullptr) < 0) {
        check_compiled(rules[i].pattern, RE2(conditions[i], pattern_options()));  // It knows why.
        throw pattern_refusal(rules[i].pattern, "is not a regular expression that can be used");
      }
      patterns_->groups.emplace_back();
    }
    Patterns::Group& group = patterns_->groups[place->second];
    group.rules.push_back(i);
    group.unmatched.push_back(i);
  }
  if (!rules.empty() && !patterns_->set.Compile()) {
    throw Error(ErrorCode::kInvalidArgument, "the patterns together repeat too much");
  }
}

RuleSet::~RuleSet() = default;

std::vector<std::size_t> RuleSet::found_in(std::string_view name) const {
  std::vector<std::size_t> found;
  for (const int group : patterns_->groups_for(name)) {
    for (const std::size_t rule : patterns_->groups[group].rules) {
      if (patterns_->matches(rule, name)) found.push_back(rule);
    }
  }
  std::ranges::sort(found);
  return found;
}

std::optional<std::size_t> RuleSet::first_in(std::string_view name) {
  const auto matches = [&](std::size_t rule) {
    if (!patterns_->matches(rule, name)) return false;
    patterns_->has_matched[rule] = true;
    return true;
  };
  std::optional<std::size_t> first;
  for (const int member : patterns_->groups_for(name)) {
    Patterns::Group& group = patterns_->groups[member];
    const auto rule = std::ranges::find_if(group.rules, matches);
    if (rule == group.rules.end()) continue;
    first = std::min(first.value_or(*rule), *rule);
    std::erase_if(group.unmatched, matches);
  }
  return first;
}

bool RuleSet::has_matched(std::size_t rule) const { return patterns_->has_matched.at(rule); }

RuleMatches match_rules(std::span<const TypeRule> rules, std::span<const std::string_view> names) {
  RuleSet set(rules);
  RuleMatches matches;
  for (const std::string_view name : names) {
    const std::optional<std::size_t> first = set.first_in(name);
    matches.winners.push_back(first ? &rules[*first] : nullptr);
  }
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (!set.has_matched(i)) matches.unused.push_back(&rules[i]);
  }
  return matches;
}

}  // namespace quantmill
