#include "quantmill/tools/summary.h"

#include <algorithm>
#include <functional>

#include "quantmill/tools/model/roles.h"

namespace quantmill {
namespace {

void count_into(TensorGroup& group, const NamedTensor& tensor) {
  ++group.tensors;
  group.weights += tensor.shape().elements();
  group.bytes += tensor.byte_size();
}

TensorGroup& group_named(std::vector<TensorGroup>& groups, std::string_view name) {
  const auto found = std::ranges::find(groups, name, &TensorGroup::name);
  return found != groups.end() ? *found : groups.emplace_back(TensorGroup{name});
}

}  // namespace

double TensorGroup::bits_per_weight() const noexcept {
  return weights == 0 ? 0 : 8 * static_cast<double>(bytes) / static_cast<double>(weights);
}

std::vector<ModelFile> files_of(const Model& model) {
  std::vector<ModelFile> files;
  for (const Shard& shard : model.shards()) {
    files.push_back({shard.name, shard.bytes.span(), shard.first_tensor, shard.tensor_count});
  }
  if (!files.empty()) return files;
  const Mapping* previous = nullptr;
  for (std::size_t i = 0; i < model.tensors().size(); ++i) {
    const Mapping* file = model.tensors()[i].stored().mapping();
    if (file != nullptr && file != previous)
      files.push_back({file->path().string(), file->span(), i});
    if (file != nullptr) ++files.back().tensor_count;
    previous = file;
  }
  return files;
}

ModelSummary summarize(const Model& model) {
  ModelSummary summary;
  for (const ModelFile& file : files_of(model)) summary.file_bytes += file.bytes.size();
  for (const NamedTensor& tensor : model.tensors()) {
    count_into(summary.total, tensor);
    count_into(group_named(summary.by_type, type_name(tensor.type())), tensor);
    count_into(group_named(summary.by_role, role_name(role_of(tensor.name()))), tensor);
  }
  std::ranges::stable_sort(summary.by_type, std::greater(), &TensorGroup::bytes);
  std::ranges::stable_sort(summary.by_role, std::greater(), &TensorGroup::bytes);
  return summary;
}

}  // namespace quantmill
