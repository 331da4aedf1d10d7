#include "inspect/compared_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "model/sibling_scale.h"
#include "quantmill/exchange/checkpoint.h"
#include "quantmill/tools/import.h"

namespace quantmill {
namespace {

bool came_from_gguf(const Model& model) { return !model.shards().empty(); }

ComparedModel compared_source(const Source& source) {
  ComparedModel result{source.metadata, {}, {}};
  result.tensors.reserve(source.tensors.size());
  for (const SourceTensor& tensor : source.tensors) {
    result.tensors.push_back(
        {{tensor.name, tensor.stored_type, tensor.shape(), tensor.stored_bytes()}, tensor.values});
  }
  return result;
}

/// Whether `gguf` has llama.cpp's names for what may be the tensors of a Transformers folder.
bool may_be_converted(const OpenedModel& opened, const Model& gguf) {
  const auto is_shared = [&](const NamedTensor& tensor) {
    return opened.model.find(tensor.name()) != nullptr;
  };
  const std::vector<const Mapping*> files = opened.model.mappings();
  return !opened.path.empty() && !files.empty() &&
         FileStamp::of(files[0]->path().parent_path() / "config.json") &&
         2 * std::ranges::count_if(gguf.tensors(), is_shared) < std::ssize(gguf.tensors());
}

/// Gives FP8 weights their scales. Quantizing drops those, so GGUF is not expected to have them.
void pair_fp8_scales(ComparedModel& compared, const Model& model, const Model& other) {
  const auto is_fp8 = [](const NamedTensor& tensor) {
    return type_info(tensor.type()).kind == TypeKind::kFloat && block_bytes(tensor.type()) == 1;
  };
  if (std::ranges::none_of(model.tensors(), is_fp8)) return;
  Safetensors contents;
  for (const NamedTensor& tensor : model.tensors()) {
    contents.tensors.push_back({tensor.name(), tensor.tensor()});
  }
  const Checkpoint checkpoint = Checkpoint::read(std::move(contents));
  std::unordered_map<std::string_view, const Checkpoint::Weight*> weights;
  for (const Checkpoint::Weight& weight : checkpoint.weights) weights.emplace(weight.name, &weight);
  for (ComparedModel::Entry& entry : compared.tensors) {
    const auto found = weights.find(entry.tensor.name());
    if (found == weights.end()) continue;
    const std::optional<Tensor>& scale = found->second->scale;
    if (scale && entry.tensor.shape().elements() > 0) {
      entry.factors = stored({entry.tensor.name(), *scale});
    }
  }
  if (!came_from_gguf(other)) return;
  std::erase_if(compared.tensors, [&](const ComparedModel::Entry& entry) {
    return !weights.contains(entry.tensor.name()) && other.find(entry.tensor.name()) == nullptr;
  });
}

void pair_sibling_scales(ComparedModel& compared) {
  std::unordered_map<std::string_view, SourcePtr> blocks;
  for (const ComparedModel::Entry& entry : compared.tensors) {
    blocks.emplace(entry.tensor.name(), entry.blocks);
  }
  for (ComparedModel::Entry& entry : compared.tensors) {
    const std::optional<std::string> name = sibling_scale_name(entry.tensor.name());
    const auto sibling = name && !entry.factors ? blocks.find(*name) : blocks.end();
    if (sibling != blocks.end() &&
        is_sibling_scale(entry.tensor.shape(), sibling->second->shape())) {
      entry.factors = sibling->second;
    }
  }
}

}  // namespace

ComparedModel compared_model(const OpenedModel& opened, const Model& other) {
  ComparedModel compared = compared_source(opened.model);
  const bool is_checkpoint = !came_from_gguf(opened.model);
  try {
    if (is_checkpoint && came_from_gguf(other) && may_be_converted(opened, other)) {
      compared = compared_source(open_source(opened.path, SourceOptions{.force = true}));
    } else if (is_checkpoint) {
      pair_fp8_scales(compared, opened.model, other);
    }
  } catch (const Error& error) {
    compared.warnings.push_back(fmt::format("{} is compared as it is stored, since: {}",
                                            opened.path.string(), error.what()));
  }
  pair_sibling_scales(compared);
  return compared;
}

}  // namespace quantmill
