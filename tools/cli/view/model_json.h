// The parts of a model in the output of --json.
#pragma once

#include <optional>
#include <string>

#include <cstddef>
#include <cstdint>

#include "quantmill/gguf/model.h"
#include "view/json.h"

namespace quantmill::cli {

/// How many items of an array are shown, unless all are asked for.
inline constexpr std::size_t kShownItems = 8;

/// An object with `type` and `value`. An array also has `count`, and `shortened` if `value` has
/// only `max_items` of its items, at all depths together. JSON has no NaN or infinity, so those are
/// the strings "nan", "inf" and "-inf".
Json value_json(const Value& value, std::size_t max_items = kShownItems);

/// An object with `type`, `shape` and `bytes`.
Json tensor_json(DType type, const Shape& shape, std::uint64_t bytes);

/// Its type and its start, or "-".
std::string brief_value(const std::optional<Value>& value);

/// Where two values that look alike once they are shortened begin to differ.
std::string first_difference(const Value& before, const Value& after);

}  // namespace quantmill::cli
