#include "convert/lora/lora.h"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <unordered_map>

#include "convert/lora/low_rank.h"
#include "convert/lora/peft_on_gguf.h"
#include "model/keys.h"
#include "quantmill/tools/source/transforms.h"
#include "source/sibling_scales.h"

namespace quantmill {
namespace {

void check_gguf_adapter(const Metadata& adapter, const Metadata& model) {
  if (adapter.get<std::string>(kGeneralTypeKey) != "adapter" ||
      adapter.get<std::string>("adapter.type") != "lora") {
    throw Error(ErrorCode::kWrongFormat, "this GGUF file is no LoRA adapter");
  }
  if (architecture_of(adapter) != architecture_of(model)) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("this adapter is for \"{:.100}\", but the model is \"{:.100}\"",
                            architecture_of(adapter), architecture_of(model)));
  }
  if (adapter.contains("adapter.alora.invocation_tokens")) {
    throw Error(ErrorCode::kUnsupported,
                "an activated LoRA applies only after its invocation, so it cannot be merged");
  }
}

}  // namespace

void merge_gguf_adapter(Source& source, const Model& adapter, double scale) {
  const std::string place = adapter.shards().empty() ? "adapter" : adapter.shards().front().name;
  double alpha = 0;
  try {
    check_gguf_adapter(adapter.metadata(), source.metadata);
    alpha = adapter.metadata().get<float>("adapter.lora.alpha").value_or(0);
    if (!std::isfinite(alpha)) throw Error(ErrorCode::kMalformed, "its alpha is not finite");
  } catch (const Error& error) {
    throw error.within(place);
  }
  std::unordered_map<std::string_view, SourceTensor*> tensors;
  for (SourceTensor& tensor : source.tensors) tensors.emplace(tensor.name, &tensor);
  const SiblingScales siblings(source.tensors);
  std::set<std::string> folded;
  for (const NamedTensor& part : adapter.tensors()) {
    const auto refusal = [&](ErrorCode code, std::string_view complaint) {
      return Error(code, fmt::format("{}: tensor \"{}\" {}", place, part.name(), complaint));
    };
    const std::string name = part.name().substr(0, part.name().rfind(".lora_"));
    // The converter copies the norms that an adapter trained whole.
    const bool is_whole = name == part.name() && name.ends_with("_norm.weight");
    const NamedTensor* a = adapter.find(name + ".lora_a");
    const NamedTensor* b = adapter.find(name + ".lora_b");
    if (!is_whole && (a == nullptr || b == nullptr || (a != &part && b != &part))) {
      throw refusal(ErrorCode::kMalformed, "is not one of a pair of lora_a and lora_b");
    }
    const auto found = tensors.find(name);
    if (found == tensors.end()) {
      throw refusal(ErrorCode::kNotFound,
                    "finds no weight in the model; is the adapter for another model?");
    }
    SourceTensor& tensor = *found->second;
    if (is_whole) {
      if (part.shape() != tensor.shape())
        throw refusal(ErrorCode::kBadShape, "does not fit the model");
      set_merged_values(tensor, stored(part));
      continue;
    }
    if (b == &part) continue;
    SourcePtr base = tensor.values;
    const auto* sibling = base->type() == tensor.stored_type ? siblings.find(name) : nullptr;
    if (sibling != nullptr) {
      base = sibling->values;
      folded.insert(sibling->sibling);
    }
    // Without an alpha, llama.cpp applies the product as it is.
    const double factor =
        alpha == 0 ? scale : scale * alpha / static_cast<double>(b->shape().row_length());
    set_merged_values(tensor, name == "token_embd.weight"
                                  ? plus_low_rank(base, stored(*a), transpose(stored(*b)), factor)
                                  : plus_low_rank(base, stored(*b), stored(*a), factor));
    if (name == "token_embd.weight" && !tensors.contains("output.weight")) {
      source.warnings.push_back(tied_merge_warning(*stored(*a)));
    }
  }
  std::erase_if(source.tensors,
                [&](const SourceTensor& tensor) { return folded.contains(tensor.name); });
}

void merge_gguf_adapters(Source& source, std::span<const Adapter> adapters) {
  for (const Adapter& adapter : adapters) {
    if (is_peft_adapter(adapter.path)) continue;
    const Model model = Model::open(adapter.path);
    merge_gguf_adapter(source, model, adapter.scale);
    for (Input& input : inputs_of(model)) source.inputs.push_back(std::move(input));
  }
}

void merge_adapters(Source& source, std::span<const Adapter> adapters) {
  merge_peft_into_gguf(source, open_peft_adapters(adapters));
  merge_gguf_adapters(source, adapters);
}

}  // namespace quantmill
