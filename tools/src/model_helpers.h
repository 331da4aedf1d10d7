// Small helpers on tensors and metadata that several steps share.
#pragma once

#include <fmt/core.h>

#include <string>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// How many matrices are stacked in a tensor that has elements.
inline std::uint64_t matrix_count(const Shape& shape) noexcept {
  return shape.rank() < 2 ? 1 : shape.rows() / shape[shape.rank() - 2];
}

/// `general.architecture`, or empty if that is no string.
inline std::string architecture_of(const Metadata& metadata) {
  const Value* name = metadata.find("general.architecture");
  return name != nullptr && name->type() == ValueType::kString ? name->as<std::string>() : "";
}

/// Sets a key as llama.cpp's tools do: one that exists moves to the end.
inline void set_last(Metadata& metadata, std::string_view key, Value value) {
  metadata.erase(key);
  metadata.set(key, std::move(value));
}

/// The start of a message about a tensor: its file, if it has one, and its name.
inline std::string place_of(const NamedTensor& tensor) {
  const Mapping* file = tensor.stored().mapping();
  return fmt::format("{}tensor \"{}\"", file != nullptr ? file->path().string() + ": " : "",
                     tensor.name());
}

}  // namespace quantmill
