// The keys that say what kind of model a file holds.
#pragma once

#include <string>
#include <string_view>

#include <algorithm>
#include <cstdint>
#include <optional>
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

/// The value of "ARCHITECTURE.`end`", or null.
inline const Value* find_own_key(const Metadata& metadata, std::string_view end) {
  return metadata.find(architecture_of(metadata).append(".").append(end));
}

/// That value as a count, or the first layer's where it is given for each. Empty unless it is an
/// integer.
inline std::optional<std::uint32_t> own_count(const Metadata& metadata, std::string_view end) {
  const Value* value = find_own_key(metadata, end);
  if (value == nullptr) return std::nullopt;
  const Value count =
      value->type() == ValueType::kArray && value->size() > 0 ? (*value)[0] : *value;
  if (!count.is_integer()) return std::nullopt;
  return static_cast<std::uint32_t>(std::clamp<double>(count.as<double>(), 0, INT32_MAX));
}

/// What the runner multiplies the logits by. Some architectures state that, and others its inverse.
inline double logit_gain_of(const Metadata& metadata) {
  const Value* value = find_own_key(metadata, "logit_scale");
  const double scale =
      value != nullptr && value->type() == ValueType::kF32 ? value->as<double>() : 1;
  return scale > 0 ? std::min(scale, 1 / scale) : 1;
}

/// What the file holds, which is a model unless it says otherwise.
inline std::string kind_of(const Metadata& metadata) {
  const Value* kind = metadata.find(kGeneralTypeKey);
  return kind != nullptr && kind->type() == ValueType::kString ? kind->as<std::string>() : "model";
}

}  // namespace quantmill
