// The keys that say what kind of model a file holds.
#pragma once

#include <string>
#include <string_view>

#include "quantmill/gguf/metadata.h"

namespace quantmill {

inline constexpr std::string_view kArchitectureKey = "general.architecture";
inline constexpr std::string_view kFileTypeKey = "general.file_type";
inline constexpr std::string_view kGeneralTypeKey = "general.type";

/// The architecture, or empty if that is no string.
inline std::string architecture_of(const Metadata& metadata) {
  const Value* name = metadata.find(kArchitectureKey);
  return name != nullptr && name->type() == ValueType::kString ? name->as<std::string>() : "";
}

}  // namespace quantmill
