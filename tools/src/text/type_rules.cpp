#include "text/rule_matches.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "quantmill/tools/text/choices.h"
#include "text/utf8.h"

namespace quantmill {
namespace {

constexpr std::size_t kLongestPattern = 2048;

/// Each level of those multiplies the time of a search by the length of the name.
bool nests_look_aheads(std::string_view pattern) {
  int depth = 0;  // Of groups, from a look-ahead on.
  bool in_class = false;
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.front() == '\\' && pattern.size() > 1) {
      pattern.remove_prefix(1);
    } else if (in_class || pattern.front() == '[') {
      in_class = pattern.front() != ']';
    } else if (pattern.starts_with("(?=") || pattern.starts_with("(?!")) {
      if (depth++ > 0) return true;
    } else if (depth > 0) {
      depth += int{pattern.front() == '('} - int{pattern.front() == ')'};
    }
  }
  return false;
}

std::regex compile_pattern(const std::string& pattern) {
  const auto refusal = [&](std::string_view cause) {
    return Error(ErrorCode::kInvalidArgument,
                 fmt::format("the pattern \"{:.100}\" {}", pattern, cause));
  };
  if (pattern.size() > kLongestPattern) throw refusal("is longer than 2048 bytes");
  if (nests_look_aheads(pattern)) throw refusal("has a look-ahead inside another");
  // Backtracking is faster, but once a pattern has choices it can take exponential time.
  auto flags = std::regex::ECMAScript | std::regex::icase;
  if (pattern.find_first_of("*+?{|") != std::string::npos)
    flags |= std::regex_constants::__polynomial;
  try {
    return std::regex(pattern, flags);
  } catch (const std::regex_error& error) {
    if (error.code() == std::regex_constants::error_space) throw refusal("repeats too much");
    throw refusal(fmt::format("is not a regular expression that can be used: {}", error.what()));
  }
}

/// The words of a line before any comment. Spaces beside "=" do not separate.
std::vector<std::string> rule_items(const std::string& line) {
  std::vector<std::string> items;
  std::istringstream words(line);
  for (std::string word; words >> word && !word.starts_with('#');) {
    if (!items.empty() && (items.back().ends_with('=') || word.starts_with('='))) {
      items.back() += word;
    } else {
      items.push_back(word);
    }
  }
  return items;
}

}  // namespace

std::vector<TypeRule> parse_type_rules(std::string_view text) {
  require_utf8(text, "the text of the rules");
  std::vector<TypeRule> rules;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    for (const std::string& item : rule_items(line)) {
      // A pattern may hold "=", in a look-ahead, but a type cannot.
      const std::size_t sign = item.rfind('=');
      if (sign == std::string::npos || sign == 0 || sign + 1 == item.size()) {
        throw Error(ErrorCode::kInvalidArgument,
                    fmt::format("\"{:.100}\" is not PATTERN=TYPE, as in ffn_down=Q6_K", item));
      }
      const std::string type = item.substr(sign + 1, item.find('#', sign) - sign - 1);
      rules.push_back({item.substr(0, sign), parse_type(type)});
      if (item.find('#', sign) != std::string::npos) break;
    }
  }
  return rules;
}

RuleMatches match_rules(std::span<const TypeRule> rules, std::span<const std::string_view> names) {
  RuleMatches matches{std::vector<const TypeRule*>(names.size()), {}};
  for (const TypeRule& rule : rules) {
    const std::regex pattern = compile_pattern(rule.pattern);
    const auto is_found_in = [&](std::string_view name) {
      return std::regex_search(name.begin(), name.end(), pattern);
    };
    bool has_won = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (matches.winners[i] != nullptr || !is_found_in(names[i])) continue;
      matches.winners[i] = &rule;
      has_won = true;
    }
    if (!has_won && std::ranges::none_of(names, is_found_in)) matches.unused.push_back(&rule);
  }
  return matches;
}

}  // namespace quantmill
