#include "report/rungs.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "model/made_keys.h"
#include "quantize/output_keys.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/text/sizes.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

std::string text_of_key(const Metadata& metadata, std::string_view key) {
  const Value* value = metadata.find(key);
  return value != nullptr && value->type() == ValueType::kString ? value->as<std::string>() : "";
}

bool is_key_true(const Metadata& metadata, std::string_view key) {
  const Value* value = metadata.find(key);
  return value != nullptr && *value == Value(true);
}

/// Zero unless it is a count.
std::uint64_t count_of_key(const Metadata& metadata, std::string_view key) {
  const Value* value = metadata.find(key);
  return value != nullptr ? to_number<std::uint64_t>(value->to_string()).value_or(0) : 0;
}

std::string recipe_of(const Metadata& metadata) {
  if (const Value* bits = metadata.find(kMadeBitsKey)) return bits->to_string() + " bpw";
  if (const std::uint64_t bytes = count_of_key(metadata, kMadeSizeKey)) return exact_size(bytes);
  if (const std::uint64_t bytes = count_of_key(metadata, kMadeMemoryKey)) {
    return fmt::format("{} at {} tokens", exact_size(bytes),
                       count_of_key(metadata, kMadeContextKey));
  }
  // `general.file_type` cannot tell Q4_K_L from Q4_K_M.
  if (metadata.contains(kMadePresetKey)) return text_of_key(metadata, kMadePresetKey);
  const Preset* preset = preset_of(metadata);
  return preset != nullptr ? std::string(preset->name) : "";
}

std::optional<ImatrixUse> imatrix_use_of(const Metadata& metadata) {
  const auto is_of_imatrix = [](const Metadata::Entry& entry) {
    return entry.key.starts_with("quantize.imatrix.");
  };
  if (std::ranges::none_of(metadata, is_of_imatrix)) return std::nullopt;
  // llama-quantize records whole paths, which are nothing to a page's readers.
  ImatrixUse use{last_part_of(text_of_key(metadata, "quantize.imatrix.file")),
                 last_part_of(text_of_key(metadata, "quantize.imatrix.dataset"))};
  use.chunks = count_of_key(metadata, "quantize.imatrix.chunks_count");
  use.feedback = is_key_true(metadata, kMadeFeedbackKey);
  return use;
}

std::filesystem::path whole_path(const Rung& rung) {
  return std::filesystem::absolute(rung.path).lexically_normal();
}

void name_rungs(std::vector<Rung>& rungs) {
  std::filesystem::path folder = whole_path(rungs.front()).parent_path();
  for (const Rung& rung : rungs) {
    const std::filesystem::path path = whole_path(rung);
    while (folder.has_relative_path() && std::ranges::mismatch(folder, path).in1 != folder.end())
      folder = folder.parent_path();
  }
  for (Rung& rung : rungs) {
    const std::filesystem::path name = whole_path(rung).lexically_relative(folder);
    // On Windows, no path leads to another drive.
    rung.name = (name.empty() ? rung.path.filename() : name).generic_string();
  }
}

/// A label is a name without its ending, and without the words that all names start with.
void label_rungs(std::vector<Rung>& rungs) {
  for (Rung& rung : rungs) {
    const std::filesystem::path file = rung.path.filename();
    const auto shard = ShardName::parse(file);
    rung.label = shard ? shard->prefix : shard_prefix(file).string();
  }
  const std::string& longest =
      std::max_element(rungs.begin(), rungs.end(), [](const Rung& a, const Rung& b) {
        return a.label.size() < b.label.size();
      })->label;
  std::size_t cut = 0;
  for (std::size_t end = 0; end + 1 < longest.size(); ++end) {
    // The point of "model.Q4_K_M" ends a word, and that of "4.5bpw" does not.
    const bool is_decimal = to_number<int>(longest.substr(end + 1, 1)).has_value();
    if (longest[end] != '-' && longest[end] != ' ' && (longest[end] != '.' || is_decimal)) continue;
    const auto shares = [&](const Rung& rung) {
      return (rung.label + longest[end]).starts_with(longest.substr(0, end + 1));
    };
    if (std::ranges::all_of(rungs, shares)) cut = end + 1;
  }
  std::vector<std::string> labels;
  labels.reserve(rungs.size());
  for (const Rung& rung : rungs)
    labels.push_back(rung.label.substr(cut < rung.label.size() ? cut : 0));
  for (std::size_t i = 0; i < rungs.size(); ++i) {
    const std::size_t folders = rungs[i].name.rfind('/') + 1;
    const bool is_alone = std::ranges::count(labels, labels[i]) == 1;
    rungs[i].label = is_alone ? labels[i] : rungs[i].name.substr(0, folders) + labels[i];
  }
}

}  // namespace

std::string last_part_of(std::string_view path) {
  path = path.substr(0, path.find_last_not_of("/\\") + 1);
  return std::string(path.substr(path.find_last_of("/\\") + 1));
}

void describe_rung(Rung& rung, const Metadata& metadata) {
  rung.model_name = text_of_key(metadata, "general.name");
  rung.recipe = recipe_of(metadata);
  if (is_key_true(metadata, kMadePaddingKey)) rung.recipe += ", padded";
  rung.imatrix = imatrix_use_of(metadata);
}

void arrange_rungs(std::vector<Rung>& rungs) {
  name_rungs(rungs);
  label_rungs(rungs);
  std::ranges::sort(rungs, {}, [](const Rung& rung) { return std::tie(rung.bytes, rung.name); });
}

}  // namespace quantmill
