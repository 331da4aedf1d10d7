// Rules that give types to tensors by their names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// Gives `type` to the tensors in whose names `pattern` is found, in any letter case. The pattern
/// is a regular expression of at most 2,048 bytes in RE2's syntax, and may also have look-aheads
/// that are not nested.
struct TypeRule {
  std::string pattern;
  DType type = DType::F32;
};

/// Reads PATTERN=TYPE items that white space separates. A word that starts with # begins a comment.
/// It is safe on untrusted text, and throws kInvalidArgument.
std::vector<TypeRule> parse_type_rules(std::string_view text);

}  // namespace quantmill
