#include "quantmill/tools/source/source.h"

#include <algorithm>

#include "quantmill/gguf/shards.h"

namespace quantmill {

std::vector<Input> inputs_of(std::span<const std::filesystem::path> paths) {
  std::vector<Input> inputs;
  for (const std::filesystem::path& path : paths) {
    const auto stamp = FileStamp::of(path);
    if (stamp && std::filesystem::is_regular_file(path)) inputs.push_back({path, *stamp});
  }
  return inputs;
}

std::vector<Input> inputs_of(const Model& model, std::span<const std::filesystem::path> others) {
  std::vector<Input> inputs;
  // A file that was given as a descriptor has no path, but no output may replace it either.
  for (const Mapping* file : model.mappings())
    inputs.push_back({file->has_path() ? file->path() : std::filesystem::path(), file->stamp()});
  std::ranges::move(inputs_of(others), std::back_inserter(inputs));
  return inputs;
}

SourceTensor::SourceTensor(const NamedTensor& tensor)
    : SourceTensor(tensor.name(), stored(tensor)) {
  shard = tensor.shard();
  offset = tensor.offset();
}

SourceTensor::SourceTensor(std::string tensor_name, SourcePtr source)
    : name(std::move(tensor_name)),
      values(std::move(source)),
      stored_type(values->type()),
      kept_type(values->type()) {}

std::uint64_t SourceTensor::stored_bytes() const noexcept {
  return shape().elements() / block_values(stored_type) * block_bytes(stored_type);
}

Source::Source(const Model& model)
    : metadata(without_split_keys(model.metadata())),
      tensors(model.tensors().begin(), model.tensors().end()),
      inputs(inputs_of(model)) {}

}  // namespace quantmill
