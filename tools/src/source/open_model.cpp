#include "quantmill/tools/source/open_model.h"

#include "quantmill/exchange/safetensors.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

Model model_of_safetensors(const Safetensors& contents) {
  Metadata metadata;
  for (const auto& [key, text] : contents.metadata) metadata.set(key, text);
  std::vector<NamedTensor> tensors;
  tensors.reserve(contents.tensors.size());
  for (const auto& [name, tensor] : contents.tensors) tensors.emplace_back(name, tensor);
  return {std::move(metadata), std::move(tensors)};
}

}  // namespace

Model open_model(const std::filesystem::path& path) {
  return is_safetensors(path) ? model_of_safetensors(open_safetensors(path)) : Model::open(path);
}

OpenedModel open_to_inspect(const std::filesystem::path& path, bool shard_only) {
  // No runner would load safetensors under such a name, so those must not pass for sound.
  if (equal_ignoring_case(path.extension().string(), ".gguf") || !is_safetensors(path)) {
    return {shard_only ? Model::open_shard(path) : Model::open(path), path};
  }
  constexpr SafetensorsOptions kPassFaults{.force = true};
  const Safetensors contents =
      shard_only ? open_safetensors_shard(path, kPassFaults) : open_safetensors(path, kPassFaults);
  const std::filesystem::path& first = contents.files.front();
  return {model_of_safetensors(contents),
          path,
          {path, first, first.parent_path()},
          contents.faults,
          contents.warnings};
}

}  // namespace quantmill
