// Choosing entries of an imatrix by their names.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "text/ascii.h"

namespace quantmill {

/// Whether `name` contains one of `keep`, if there are any, and none of `drop`.
inline bool passes_filters(std::string_view name, std::span<const std::string> keep,
                           std::span<const std::string> drop) {
  const auto is_in_name = [&](const std::string& part) { return contains(name, part); };
  return (keep.empty() || std::ranges::any_of(keep, is_in_name)) &&
         std::ranges::none_of(drop, is_in_name);
}

}  // namespace quantmill
