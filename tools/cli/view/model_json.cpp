#include "view/model_json.h"

#include <algorithm>
#include <cmath>

namespace quantmill::cli {
namespace {

struct ItemBudget {
  std::size_t left;
  bool exceeded = false;
};

Json bare_json(const Value& value, ItemBudget& budget) {
  switch (value.type()) {
    case ValueType::kBool:
      return value.as<bool>();
    case ValueType::kString:
      return value.as<std::string>();
    case ValueType::kU64:
      return value.as<std::uint64_t>();
    case ValueType::kF32:
    case ValueType::kF64: {
      const auto number = value.as<double>();
      if (std::isnan(number)) return "nan";
      return std::isfinite(number) ? Json(number) : Json(value.to_string());
    }
    case ValueType::kArray: {
      Json items = Json::array();
      while (items.size() < value.size() && budget.left > 0) {
        --budget.left;
        items.push_back(bare_json(value[items.size()], budget));
      }
      budget.exceeded |= items.size() < value.size();
      return items;
    }
    default:
      return value.as<std::int64_t>();
  }
}

}  // namespace

Json value_json(const Value& value, std::size_t max_items) {
  ItemBudget budget{max_items};
  Json bare = bare_json(value, budget);
  Json result = {{"type", value.type_name()}};
  if (value.type() == ValueType::kArray) {
    result["count"] = value.size();
    result["shortened"] = budget.exceeded;
  }
  result["value"] = std::move(bare);
  return result;
}

std::string brief_value(const std::optional<Value>& value) {
  return value ? fmt::format("{} {}", value->type_name(), value->to_string(3, 40)) : "-";
}

std::string first_difference(const Value& before, const Value& after) {
  if (before.type() == ValueType::kString) {
    const auto a = before.as<std::string_view>();
    const auto b = after.as<std::string_view>();
    return fmt::format("from byte {}", std::ranges::mismatch(a, b).in1 - a.begin());
  }
  if (before.type() != ValueType::kArray) return "in its bits";
  std::size_t index = 0;
  while (index < std::min(before.size(), after.size()) && before[index] == after[index]) ++index;
  return fmt::format("from item {}", index);
}

Json tensor_json(DType type, const Shape& shape, std::uint64_t bytes) {
  const std::span dims = shape.dims();
  return {{"type", type_name(type)},
          {"shape", std::vector(dims.begin(), dims.end())},
          {"bytes", bytes}};
}

}  // namespace quantmill::cli
