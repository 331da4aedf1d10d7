#include "text/patterns/look_ahead_pattern.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "text/numbers.h"
#include "text/patterns/syntax.h"
#include "text/patterns/tokens.h"

namespace quantmill {
namespace {

constexpr std::size_t kMostAnswersAtAPlace = 2048;

}  // namespace

bool LookAheadPattern::has_look_ahead(std::string_view pattern) {
  return pattern.find("(?") != std::string_view::npos &&
         std::ranges::any_of(tokens_of_pattern(pattern), opens_look_ahead);
}

LookAheadPattern::LookAheadPattern(const std::string& pattern) {
  const std::vector<std::string> tokens = tokens_of_pattern(pattern);
  if (std::ranges::any_of(tokens, [](const std::string& token) {
        return sets_flags(token) || token.starts_with("\\Q") || token == "\\C";
      })) {
    throw pattern_refusal(pattern, "has a look-ahead, and so can have no flags, \\Q or \\C");
  }
  std::string plain;  // With groups for its look-aheads, so that RE2 can judge it as it was typed.
  std::string text;
  std::vector<std::size_t> asked{0};  // How many answers each open group may read at one place.
  std::size_t last = 0;               // The same, of what a count would repeat.
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const std::string& token = tokens[at];
    const std::size_t before = std::exchange(last, 0);
    plain += opens_look_ahead(token) ? "(?:)" : token;
    if (opens_look_ahead(token)) {
      text += add_test(pattern, text_of_tokens(body_of_look_ahead(tokens, at)), token == "(?=");
      asked.back() += last = 1;
    } else if (token == "^" || token == "$" || token == "\\b" || token == "\\B" || token == "\\A" ||
               token == "\\z") {
      text += add_test(pattern, token, true);
      asked.back() += last = 1;
    } else if (token.front() == '(') {
      text += "(?:";
      asked.push_back(0);
    } else if (token == ")" && asked.size() > 1) {
      text += token;
      last = asked.back();
      asked.pop_back();
      asked.back() += last;
    } else if (is_count(token)) {
      text += token;
      const auto least = to_number<std::uint16_t>(token.substr(1, token.find_first_of(",}") - 1));
      asked.back() += before * (std::max<std::size_t>(least.value_or(1), 1) - 1);
      if (asked.back() > kMostAnswersAtAPlace) throw pattern_refusal(pattern, "repeats too much");
    } else if (token == "|" || is_repeat(token)) {
      text += token;
    } else {
      text += "(?:[01,]*;" + token + ')';
    }
  }
  check_compiled(pattern, RE2(plain, pattern_options()));
  copies_ = asked.front();
  if (copies_ * tests_.size() > kMostAnswersAtAPlace) {
    throw pattern_refusal(pattern, "has too many look-aheads");
  }
  check_compiled(pattern,
                 rewritten_.emplace("^(?:[01,]*;(?s:.))*(?:" + text + ')', pattern_options()));
}

std::string LookAheadPattern::add_test(std::string_view pattern, const std::string& test,
                                       bool wanted) {
  const auto place = std::ranges::find(tests_, test, &RE2::pattern) - tests_.begin();
  if (place == std::ssize(tests_)) {
    check_compiled(pattern, tests_.emplace_back(test, pattern_options()));
  }
  std::string reader = "(?:[01,]*,";
  for (auto skipped = place; skipped > 0; --skipped) reader += "[01]";
  return reader + (wanted ? "1)" : "0)");
}

bool LookAheadPattern::is_found_in(std::string_view name) const {
  std::string text;
  for (std::size_t at = 0; at <= name.size(); ++at) {
    if (at == name.size() || (name[at] & 0xC0) != 0x80) {
      std::string answers = ",";
      for (const RE2& test : tests_) {
        answers += test.Match(name, at, name.size(), RE2::ANCHOR_START, nullptr, 0) ? '1' : '0';
      }
      for (std::size_t copy = 0; copy < copies_; ++copy) text += answers;
      text += ';';
    }
    text += name.substr(at, 1);
  }
  return rewritten_ && RE2::PartialMatch(text, *rewritten_);
}

}  // namespace quantmill
