// Look-aheads, which RE2 lacks, and which rules need to say "all but".
//
// Each test that takes no text (a look-ahead, ^, $ or \b) is tried by itself at every place of a
// name. The answers are written into the name as digits, before each character and at its end, and
// the pattern is rewritten to read them. For "a(?!b)", the name "ab" becomes ",0;a,1;b,0;".
#pragma once

#include <re2/re2.h>

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace quantmill {

class LookAheadPattern {
 public:
  static bool has_look_ahead(std::string_view pattern);

  /// Throws kInvalidArgument for a bad pattern.
  explicit LookAheadPattern(const std::string& pattern);

  bool is_found_in(std::string_view name) const;

 private:
  /// Returns the expression that reads the test's answer, and wants it to be `wanted`.
  std::string add_test(std::string_view pattern, const std::string& test, bool wanted);

  std::deque<RE2> tests_;
  /// Reading the answers uses them up, so each place has them as often as a match may ask.
  std::size_t copies_ = 0;
  std::optional<RE2> rewritten_;
};

}  // namespace quantmill
