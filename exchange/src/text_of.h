// Bytes seen as text.
#pragma once

#include <string_view>

#include "quantmill/tensor/bytes.h"

namespace quantmill {

inline std::string_view text_of(const Bytes& bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace quantmill
