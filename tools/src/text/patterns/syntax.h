// What all patterns have in common.
#pragma once

#include <fmt/core.h>
#include <re2/re2.h>

#include <string>
#include <string_view>

#include "quantmill/tensor/error.h"

namespace quantmill {

inline RE2::Options pattern_options() {
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(false);
  options.set_never_capture(true);
  return options;
}

inline Error pattern_refusal(std::string_view pattern, std::string_view cause) {
  return {ErrorCode::kInvalidArgument, fmt::format("the pattern \"{:.100}\" {}", pattern, cause)};
}

/// Throws unless `compiled`, which is `pattern` or made from it, can be used.
inline void check_compiled(std::string_view pattern, const RE2& compiled) {
  if (compiled.ok()) return;
  const RE2::ErrorCode code = compiled.error_code();
  throw pattern_refusal(pattern, code == RE2::ErrorRepeatSize || code == RE2::ErrorPatternTooLarge
                                     ? "repeats too much"
                                     : fmt::format("is not a regular expression that can be used: "
                                                   "{:.100}",
                                                   compiled.error()));
}

}  // namespace quantmill
