#include "commands/meta/key_changes.h"

#include "quantmill/tensor/text.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

std::string change_line(const KeyDiff& change, bool is_dry_run) {
  const std::string before = brief_value(change.before);
  const std::string after = brief_value(change.after);
  const std::string key = printable(change.key);
  if (!change.before)
    return fmt::format("{} {} = {}", is_dry_run ? "would add" : "added", key, after);
  if (!change.after)
    return fmt::format("{} {} = {}", is_dry_run ? "would remove" : "removed", key, before);
  if (*change.before == *change.after) return fmt::format("{} is already {}", key, after);
  return fmt::format("{} {} from {} to {}", is_dry_run ? "would change" : "changed", key, before,
                     before != after
                         ? after
                         : "one that differs " + first_difference(*change.before, *change.after));
}

std::string_view change_name(const KeyDiff& change) {
  if (!change.before) return "added";
  if (!change.after) return "removed";
  return *change.before == *change.after ? "unchanged" : "changed";
}

}  // namespace

std::string changes_text(std::span<const ModelChanges> models, bool is_dry_run) {
  std::string text;
  for (const ModelChanges& model : models) {
    for (const KeyDiff& change : model.keys)
      text += fmt::format("{}: {}\n", printable(model.file), change_line(change, is_dry_run));
  }
  return text;
}

Json changes_json(std::span<const ModelChanges> models) {
  Json list = Json::array();
  for (const ModelChanges& model : models) {
    for (const KeyDiff& change : model.keys) {
      list.push_back({{"file", model.file},
                      {"key", change.key},
                      {"change", change_name(change)},
                      {"before", change.before ? value_json(*change.before) : Json()},
                      {"after", change.after ? value_json(*change.after) : Json()}});
    }
  }
  return list;
}

}  // namespace quantmill::cli
