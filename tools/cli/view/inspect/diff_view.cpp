#include "view/inspect/diff_view.h"

#include <algorithm>
#include <utility>

#include "view/columns.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

Json compared_json(const ComparedTensor& tensor) {
  return tensor_json(tensor.type(), tensor.shape(), tensor.byte_size());
}

void print_key_diffs(const std::vector<KeyDiff>& keys) {
  std::vector<Cells> rows{{"key", "A", "B"}};
  for (const auto& [key, before, after] : keys) {
    Cells& row = rows.emplace_back(Cells{key, brief_value(before), brief_value(after)});
    if (before && after && row[1] == row[2])
      row[2] = "differs " + first_difference(*before, *after);
  }
  if (rows.size() > 1) print_columns("<<<", std::move(rows));
}

void print_unmatched(const std::vector<UnmatchedTensor>& unmatched) {
  const auto describe = [](const std::optional<ComparedTensor>& tensor) {
    return tensor ? fmt::format("{} {}", type_name(tensor->type()), tensor->shape().to_string())
                  : "-";
  };
  std::vector<Cells> rows{{"unmatched tensor", "A", "B"}};
  for (const auto& [name, before, after] : unmatched) {
    rows.push_back({name, describe(before), describe(after)});
  }
  if (rows.size() > 1) print_columns("<<<", std::move(rows));
}

void print_tensor_diffs(const std::vector<TensorDiff>& tensors) {
  std::vector<Cells> rows{{"tensor", "A", "B", "relative error", "largest error"}};
  for (const TensorDiff& pair : tensors) {
    if (pair.identical) continue;
    rows.push_back({pair.before.name(), std::string(type_name(pair.before.type())),
                    std::string(type_name(pair.after.type())),
                    fmt::format("{:#.4g}", pair.distortion.relative_error()),
                    fmt::format("{:#.4g}", pair.distortion.max_error),
                    pair.not_finite > 0 ? fmt::format("{} not finite", pair.not_finite) : ""});
  }
  if (rows.size() > 1) print_columns("<<<>><", std::move(rows));
}

}  // namespace

Json diff_json(const ModelDiff& result) {
  const auto either = [](const auto& side, const auto& make) {
    return side ? make(*side) : Json();
  };
  const auto shortened = [](const Value& value) { return value_json(value); };
  Json keys = Json::array();
  for (const auto& [key, before, after] : result.keys) {
    keys.push_back(
        {{"key", key}, {"a", either(before, shortened)}, {"b", either(after, shortened)}});
  }
  Json unmatched = Json::array();
  for (const auto& [name, before, after] : result.unmatched) {
    unmatched.push_back({{"name", name},
                         {"a", either(before, compared_json)},
                         {"b", either(after, compared_json)}});
  }
  Json tensors = Json::array();
  for (const TensorDiff& pair : result.tensors) {
    tensors.push_back({{"name", pair.before.name()},
                       {"a", compared_json(pair.before)},
                       {"b", compared_json(pair.after)},
                       {"identical", pair.identical},
                       {"relative_error", pair.distortion.relative_error()},
                       {"max_error", pair.distortion.max_error},
                       {"not_finite", pair.not_finite}});
  }
  return {{"identical", result.identical()},     {"relative_error", result.total.relative_error()},
          {"max_error", result.total.max_error}, {"metadata", std::move(keys)},
          {"unmatched", std::move(unmatched)},   {"tensors", std::move(tensors)}};
}

void print_diff(const ModelDiff& result) {
  if (result.identical()) return fmt::print("The models are identical.\n");
  fmt::print(
      "Keys that differ: {}. Tensors that differ: {} of {}, and {} unmatched. Relative error: "
      "{:.4g}.\n",
      result.keys.size(), std::ranges::count(result.tensors, false, &TensorDiff::identical),
      result.tensors.size(), result.unmatched.size(), result.total.relative_error());
  print_key_diffs(result.keys);
  print_unmatched(result.unmatched);
  print_tensor_diffs(result.tensors);
}

}  // namespace quantmill::cli
