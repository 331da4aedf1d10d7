// Which matrices of a layer multiply the same input, however a converter has cut or fused them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace quantmill {

/// The names that such matrices would have beside this one.
std::vector<std::string> names_with_same_input(std::string_view name);

/// Whether some models store it as a matrix for each head, and others as one.
bool may_be_stored_by_head(std::string_view name) noexcept;

}  // namespace quantmill
