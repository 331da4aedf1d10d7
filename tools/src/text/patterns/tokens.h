// A pattern in the pieces that its grammar has.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantmill {

using PatternTokens = std::span<const std::string>;

/// A pattern's escapes, classes, openings of groups, counts and single characters.
std::vector<std::string> tokens_of_pattern(std::string_view pattern);

std::string text_of_tokens(PatternTokens tokens);

bool sets_flags(const std::string& token);

inline bool opens_look_ahead(const std::string& token) { return token == "(?=" || token == "(?!"; }

inline bool is_count(const std::string& token) { return token.size() > 1 && token.front() == '{'; }

/// Whether the token repeats what stands before it, perhaps not at all.
inline bool is_repeat(const std::string& token) {
  return is_count(token) || token.find_first_of("*+?") == 0;
}

/// 1 if the token opens a group, -1 if it closes one, and otherwise 0.
inline int depth_change(const std::string& token) {
  return int{token.front() == '('} - int{token.front() == ')'};
}

/// The look-ahead that opens at `at`, which moves on to its closing parenthesis. Throws
/// kInvalidArgument if there is none, or if another opens before it.
PatternTokens body_of_look_ahead(PatternTokens tokens, std::size_t& at);

}  // namespace quantmill
