#include "quantmill/tools/source/open_model.h"

#include "quantmill/exchange/safetensors.h"

namespace quantmill {

Model open_model(const std::filesystem::path& path) {
  if (!is_safetensors(path)) return Model::open(path);
  const Safetensors contents = open_safetensors(path);
  Metadata metadata;
  for (const auto& [key, text] : contents.metadata) metadata.set(key, text);
  std::vector<NamedTensor> tensors;
  tensors.reserve(contents.tensors.size());
  for (const auto& [name, tensor] : contents.tensors) tensors.emplace_back(name, tensor);
  return {std::move(metadata), std::move(tensors)};
}

}  // namespace quantmill
