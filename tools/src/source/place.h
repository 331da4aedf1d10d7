#pragma once
#include <fmt/core.h>
#include "quantmill/gguf/model.h"
namespace quantmill {
inline std::string place_of(const NamedTensor& tensor) {
  const Mapping* file = tensor.stored().mapping();
  return fmt::format("{}tensor \"{}\"", file != nullptr ? file->path().string() + ": " : "", tensor.name());
}
}
