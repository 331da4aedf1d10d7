#include "text/patterns/tokens.h"

#include "text/patterns/syntax.h"

namespace quantmill {

std::vector<std::string> tokens_of_pattern(std::string_view pattern) {
  static const RE2 token(
      R"re((?s)(\\Q.*?(?:\\E|$)|\\[xpP]\{[^}]*\}|\\x..|\\[pP].|\\[0-7]{1,3}|\\.)re"
      R"re(|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\])re"
      R"re(|\(\?(?:[=!:]|P?<\w+>|[-a-zA-Z]+[:)])|\{\d+(?:,\d*)?\}|.))re");
  std::vector<std::string> tokens;
  re2::StringPiece rest(pattern);
  for (std::string next; RE2::Consume(&rest, token, &next);) tokens.push_back(next);
  if (!rest.empty()) tokens.emplace_back(rest.data(), rest.size());  // It is not UTF-8.
  return tokens;
}

std::string text_of_tokens(PatternTokens tokens) {
  std::string text;
  for (const std::string& token : tokens) text += token;
  return text;
}

bool sets_flags(const std::string& token) {
  static const RE2 flags(R"re(\(\?[-a-zA-Z]+[:)])re");
  return RE2::FullMatch(token, flags);
}

PatternTokens body_of_look_ahead(PatternTokens tokens, std::size_t& at) {
  const std::size_t first = at + 1;
  for (int depth = 1; ++at < tokens.size();) {
    if (opens_look_ahead(tokens[at])) {
      throw pattern_refusal(text_of_tokens(tokens), "has a look-ahead inside another");
    }
    depth += depth_change(tokens[at]);
    if (depth == 0) return tokens.subspan(first, at - first);
  }
  throw pattern_refusal(text_of_tokens(tokens),
                        "is not a regular expression that can be used: missing )");
}

}  // namespace quantmill
