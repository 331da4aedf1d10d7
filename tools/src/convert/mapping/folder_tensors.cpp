#include "convert/mapping/folder_tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "quantmill/tools/source/source_reader.h"
#include "text/name_list.h"

namespace quantmill::family {
namespace {

constexpr std::string_view kOutputTensor = "lm_head.weight";
constexpr std::string_view kLanguageModel = "language_model.";

std::string table_name(std::string name, std::string_view base) {
  if (const auto at = name.find(kLanguageModel); at != std::string::npos) {
    name.erase(at, kLanguageModel.size());
  }
  if (name.starts_with(base)) name.erase(0, base.size());
  // As checkpoints from TensorFlow have them.
  if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), name.size(), ".weight");
  if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), name.size(), ".bias");
  return name;
}

bool is_of_another_tower(std::string_view name) {
  constexpr std::array kSigns{"visual.", "vision_",    "vision.",      "audio_",
                              "audio.",  "projector.", "image_newline"};
  return std::ranges::any_of(kSigns,
                             [&](const char* sign) { return name.find(sign) != name.npos; });
}

}  // namespace

FolderTensors::FolderTensors(std::span<const SourceTensor> tensors, const Family& family,
                             std::string place)
    : family_(family), place_(std::move(place)), prefix_(family.names.base) {
  for (const SourceTensor& tensor : tensors) {
    const auto [entry, is_new] =
        entries_.emplace(table_name(tensor.name, family.names.base), Entry{&tensor});
    if (!is_new) {
      throw error(ErrorCode::kMalformed, tensor.name,
                  fmt::format("is also there as \"{:.200}\"", entry->second.tensor->name));
    }
  }
  const auto sample = entries_.lower_bound(family.names.layers);
  if (sample == entries_.end() || !sample->first.starts_with(family.names.layers)) return;
  const std::string& name = sample->second.tensor->name;
  prefix_ = name.substr(0, name.find(family.names.layers));
}

const SourceTensor* FolderTensors::find(std::string_view name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : entry->second.tensor;
}

const SourceTensor& FolderTensors::at(std::string_view name) const {
  if (const SourceTensor* tensor = find(name)) return *tensor;
  const bool outside =
      name.starts_with("lm_head.") || name.starts_with("embed_out.") || name.starts_with("mtp.");
  throw error(ErrorCode::kNotFound, (outside ? "" : prefix_) + std::string(name), "is missing");
}

const SourceTensor& FolderTensors::take(std::string_view name) {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return at(name);
  entry->second.used = true;
  return *entry->second.tensor;
}

void FolderTensors::adopt_output() {
  const auto output = entries_.find(kOutputTensor);
  if (output != entries_.end() &&
      entries_.emplace(family_.names.embedding, output->second).second) {
    entries_.erase(output);
  }
}

bool FolderTensors::output_differs() const {
  const SourceTensor* output = find(kOutputTensor);
  const SourceTensor* embedding = find(family_.names.embedding);
  if (output == nullptr || embedding == nullptr) return false;
  if (output->shape() != embedding->shape()) return true;
  constexpr std::uint64_t kRun = 1 << 16;
  SourceReader reader;
  std::vector<float> ours;
  std::vector<float> theirs;
  const std::uint64_t count = output->shape().elements();
  for (std::uint64_t first = 0; first < count && ours == theirs; first += kRun) {
    ours.resize(std::min(kRun, count - first));
    theirs.resize(ours.size());
    reader.read_values(*output->values, first, ours);
    reader.read_values(*embedding->values, first, theirs);
  }
  return ours != theirs;
}

std::size_t FolderTensors::leave_out(std::string_view prefix) {
  std::size_t count = 0;
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry, ++count) {
    entry->second.used = true;
  }
  return count;
}

bool FolderTensors::is_dropped(std::string_view name) const {
  const auto matches = [&](std::string_view pattern) {
    if (pattern.ends_with('.')) return name.starts_with(pattern);
    return name == pattern ||
           (name.ends_with(pattern) && name[name.size() - pattern.size() - 1] == '.');
  };
  return std::ranges::any_of(
      family_.parts, [&](const Part& part) { return std::ranges::any_of(part.dropped, matches); });
}

void FolderTensors::check_rest(const std::set<std::string>& spare,
                               std::vector<std::string>& warnings) const {
  std::set<std::string_view> towers;
  NameList shown;
  std::size_t count = 0;
  for (const auto& [name, entry] : entries_) {
    if (entry.used || is_dropped(name) || spare.contains(entry.tensor->name)) continue;
    if (!is_of_another_tower(name)) {
      throw error(ErrorCode::kMalformed, entry.tensor->name,
                  fmt::format("has no place in the {} model that config.json describes",
                              family_.model_types.front()));
    }
    const std::string_view tower = std::string_view(name).substr(0, name.find('.'));
    if (towers.insert(tower).second) shown.add(fmt::format("{:.60}", tower));
    ++count;
  }
  if (count == 0) return;
  warnings.push_back(fmt::format("only the language model is converted; {} {} left out, of {}",
                                 count, count == 1 ? "tensor is" : "tensors are", shown.text()));
}

Error FolderTensors::error(ErrorCode code, std::string_view name,
                           std::string_view complaint) const {
  return Error(code, fmt::format("tensor \"{:.200}\" {}", name, complaint)).within(place_);
}

}  // namespace quantmill::family
