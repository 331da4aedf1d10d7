#include "convert/lora/peft_adapter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "convert/folder/folder.h"

namespace quantmill {
namespace {

PeftAdapter open_peft_adapter(const Adapter& adapter) {
  const bool is_folder = std::filesystem::is_directory(adapter.path);
  Folder folder(is_folder ? adapter.path
                          : (adapter.path.has_parent_path() ? adapter.path.parent_path() : "."));
  const Json config = folder.json("adapter_config.json");
  if (!config) {
    throw folder.error(ErrorCode::kWrongFormat, {},
                       "an adapter's folder needs an adapter_config.json");
  }
  const bool is_named = !is_folder && adapter.path.extension() == ".safetensors";
  const std::string file =
      is_named ? adapter.path.filename().string() : "adapter_model.safetensors";
  if (!folder.has(file) && folder.has("adapter_model.bin")) {
    throw folder.error(ErrorCode::kWrongFormat, "adapter_model.bin",
                       "quantmill reads only safetensors; load the adapter in PEFT and call "
                       "save_pretrained()");
  }
  const Safetensors contents = open_safetensors(folder.path() / file);
  if (contents.tensors.empty())
    throw folder.error(ErrorCode::kMalformed, file, "it has no tensors");
  PeftAdapter result(config, contents.tensors, adapter.scale);
  for (const auto& paths : {contents.files, folder.inputs()}) {
    std::ranges::move(inputs_of(paths), std::back_inserter(result.inputs));
  }
  return result;
}

}  // namespace

PeftAdapter::PeftAdapter(const Json& settings, std::span<const Safetensors::Entry> entries,
                         double own_scale)
    : config(settings), scale(own_scale) {
  for (const auto& [name, tensor] : entries) add(name, stored({name, tensor}));
  for (const auto& [name, module] : modules) {
    const auto is_matrix = [](const SourcePtr& part) {
      return part && part->shape().rank() == 2 && part->shape().elements() > 0;
    };
    if (is_matrix(module.a) && is_matrix(module.b)) continue;
    for (const SourcePtr& part : {module.a, module.b, module.bias, module.magnitudes}) {
      if (!part) continue;
      throw Error(ErrorCode::kMalformed,
                  part->place() + " needs a module with both the matrices A and B");
    }
  }
}

void PeftAdapter::add(std::string name, SourcePtr tensor) {
  constexpr std::string_view kPrefix = "base_model.model.";
  constexpr auto kParts = std::to_array<std::pair<std::string_view, SourcePtr PeftModule::*>>({
      {".lora_A.weight", &PeftModule::a},
      {".lora_B.weight", &PeftModule::b},
      {".lora_B.bias", &PeftModule::bias},
      {".lora_embedding_A", &PeftModule::a},
      {".lora_embedding_B", &PeftModule::b},
      {".lora_magnitude_vector", &PeftModule::magnitudes},
      {".lora_magnitude_vector.weight", &PeftModule::magnitudes},
  });
  if (type_info(tensor->type()).kind != TypeKind::kFloat || bits_per_value(tensor->type()) < 16) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{} is {}, but an adapter must have floats of 16 bits or more",
                            tensor->place(), type_name(tensor->type())));
  }
  if (name.starts_with(kPrefix)) name.erase(0, kPrefix.size());
  for (const auto& [ending, part] : kParts) {
    if (!name.ends_with(ending)) continue;
    PeftModule& module = modules[name.substr(0, name.size() - ending.size())];
    module.*part = std::move(tensor);
    module.is_embedding |= ending.starts_with(".lora_embedding");
    return;
  }
  // Some trainers save both the module that was copied and the trained copy.
  if (name.find(".original_module.") != std::string::npos) return;
  for (const std::string_view wrapper : {kPeftWrapped, std::string_view(".modules_to_save")}) {
    for (auto at = name.find(wrapper); at != std::string::npos; at = name.find(wrapper, at)) {
      name.erase(at, wrapper.size());
    }
  }
  saved[name] = std::move(tensor);
}

bool is_peft_adapter(const std::filesystem::path& path) {
  return path.extension() == ".json" || path.filename() == "adapter_model.bin" ||
         is_safetensors(path);
}

std::vector<PeftAdapter> open_peft_adapters(std::span<const Adapter> adapters) {
  std::vector<PeftAdapter> opened;
  for (const Adapter& adapter : adapters) {
    if (is_peft_adapter(adapter.path)) opened.push_back(open_peft_adapter(adapter));
  }
  return opened;
}

}  // namespace quantmill
