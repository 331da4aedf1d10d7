// An adapter_config.json on one line, and then a list of tensors. Those whose names have "lora" or
// "base_model" are the adapter's, and the others are the model's. They are merged in every way.
#include "convert/lora/lora.h"
#include "convert/lora/peft.h"
#include "convert/lora/peft_on_gguf.h"
#include "tensor_list.h"

namespace {

using namespace quantmill;

enum class AdapterWay : std::uint8_t { kPeftOnFolder, kPeftOnGguf, kGguf };

void merge_listed_adapter(std::string_view text, AdapterWay way) {
  const std::string config(text.substr(0, text.find('\n')));
  Source source;
  source.metadata.set("general.architecture", "llama");
  source.metadata.set("general.type", "adapter");
  source.metadata.set("adapter.type", "lora");
  source.metadata.set("llama.block_count", 1U);
  source.metadata.set("llama.attention.head_count", 2U);
  std::vector<Safetensors::Entry> entries;
  std::vector<NamedTensor> named;
  for (const auto& [name, tensor] : fuzz::listed_tensors(text.substr(config.size()))) {
    if (name.find("lora") == name.npos && name.find("base_model") == name.npos) {
      source.tensors.emplace_back(NamedTensor(name, tensor));
    } else {
      entries.push_back({name, tensor});
      named.emplace_back(name, tensor);
    }
  }
  if (way == AdapterWay::kGguf) {
    merge_gguf_adapter(source, Model(source.metadata, named), 1);
  } else if (const PeftAdapter adapter(Json::parse(config, "config"), entries, 1);
             way == AdapterWay::kPeftOnGguf) {
    merge_peft_into_gguf(source, {&adapter, 1});
  } else {
    Weights weights;
    weights.tensors = source.tensors;
    merge_peft(weights, {}, {&adapter, 1});
    source.tensors = weights.tensors;
  }
  for (const SourceTensor& tensor : source.tensors) fuzz::checked_values(*tensor.values);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const auto way : {AdapterWay::kPeftOnFolder, AdapterWay::kPeftOnGguf, AdapterWay::kGguf}) {
    try {
      merge_listed_adapter(fuzz::text_of(data, size), way);
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
