#include "text/patterns/conditions.h"

#include <algorithm>
#include <set>

#include "text/ascii.h"
#include "text/patterns/tokens.h"

namespace quantmill {
namespace {

/// It takes the place of a look-ahead, so that the tokens on either side stay apart.
constexpr const char* kEmptyGroup = "(?:)";

bool has_branches(PatternTokens tokens) {
  int depth = 0;
  for (const std::string& token : tokens) {
    if (token != kEmptyGroup) depth += depth_change(token);
    if (depth == 0 && token == "|") return true;
  }
  return false;
}

bool is_repeated(PatternTokens tokens, std::size_t at) {
  return at + 1 < tokens.size() && is_repeat(tokens[at + 1]);
}

/// Adds what lies between the wildcards that are in no group. There are no branches.
void add_parts(PatternTokens tokens, std::set<std::string>& parts) {
  std::string part;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::string& token = tokens[at];
    if (token != kEmptyGroup) depth += depth_change(token);
    const bool repeats = is_repeated(tokens, at);
    if (depth == 0 && token == "." && repeats && (tokens[at + 1] == "*" || tokens[at + 1] == "+")) {
      while (is_repeated(tokens, at)) ++at;
      parts.insert(part);
      part.clear();
    } else if (token != kEmptyGroup || repeats || !part.empty()) {
      // The automaton shares the starts of its patterns, but not past an empty group.
      part += token;
    }
  }
  parts.insert(part);
}

}  // namespace

std::vector<std::string> conditions_of(const std::string& pattern) {
  if (!contains(pattern, "(?") && !contains(pattern, ".*") && !contains(pattern, ".+"))
    return {pattern};
  const std::vector<std::string> tokens = tokens_of_pattern(pattern);
  // Flags reach past a wildcard, and so does a repeat that follows an empty quotation.
  if (std::ranges::any_of(tokens, sets_flags) || contains(pattern, "\\Q")) return {pattern};

  std::set<std::string> parts;
  std::vector<std::string> plain;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::string& token = tokens[at];
    if (!opens_look_ahead(token)) {
      depth += depth_change(token);
      plain.push_back(token);
      continue;
    }
    const PatternTokens body = body_of_look_ahead(tokens, at);
    plain.emplace_back(kEmptyGroup);
    if (token == "(?!" || depth > 0 || is_repeated(tokens, at)) continue;
    // Every match passes this one, so its text follows all that stands before it.
    std::vector<std::string> passed = plain;
    if (has_branches(body)) passed.emplace_back("(?:");
    passed.insert(passed.end(), body.begin(), body.end());
    if (has_branches(body)) passed.emplace_back(")");
    add_parts(passed, parts);
  }
  if (has_branches(plain)) return {text_of_tokens(plain)};
  add_parts(plain, parts);
  return {parts.begin(), parts.end()};
}

}  // namespace quantmill
