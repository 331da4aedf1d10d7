// The architectures for which the tables of this folder were checked.
#pragma once

#include <string_view>

namespace quantmill {

/// Whether llama.cpp 1.0 has it.
bool is_known_architecture(std::string_view architecture) noexcept;

}  // namespace quantmill
