#include "quantmill/tools/import.h"

#include <fmt/core.h>

#include "quantmill/exchange/checkpoint.h"
#include "quantmill/quant/convert.h"

namespace quantmill {
namespace {

/// The type in which GGUF holds a weight that no rule changes. It loses nothing that was stored.
DType kept_type(const Checkpoint::Weight& weight) {
  // Scaled, a value needs more digits than 16 bits have.
  if (weight.scale) return DType::F32;
  switch (const DType type = weight.tensor.type()) {
    case DType::F8_E4M3:
    case DType::F8_E5M2:
      return DType::F16;
    case DType::F8_E8M0:
      return DType::F32;
    case DType::Bool:
      return DType::I8;
    case DType::U8:
      return DType::I16;
    case DType::U16:
      return DType::I32;
    case DType::U32:
      return DType::I64;
    default:
      if (is_gguf_type(type)) return type;
      throw Error(
          ErrorCode::kUnknownType,
          fmt::format("tensor \"{}\" is {}, which GGUF cannot hold", weight.name, type_name(type)));
  }
}

Metadata imported_metadata(const Checkpoint& checkpoint, std::string_view architecture) {
  constexpr std::string_view kArchitecture = "general.architecture";
  Metadata metadata;
  for (const auto& [key, text] : checkpoint.metadata) {
    // The other keys of these families have types and meanings in GGUF.
    const bool reserved = key.starts_with("general.") || key.starts_with("split.");
    if (key == kArchitecture || !(reserved || key.empty() || key == "format")) {
      metadata.set(key, text);
    }
  }
  if (!architecture.empty()) metadata.set(kArchitecture, architecture);
  return metadata;
}

Source import_checkpoint(const Checkpoint& checkpoint, std::string_view architecture) {
  if (!checkpoint.language_model_sign.empty()) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("this is a language model (see \"{}\"), and quantmill does not map its "
                            "tensor names and tokenizer to llama.cpp's; run llama.cpp's "
                            "convert_hf_to_gguf.py on its folder, then quantize the result",
                            checkpoint.language_model_sign));
  }
  std::vector<NamedTensor> tensors;
  decltype(Source::imports) imports;
  for (const Checkpoint::Weight& weight : checkpoint.weights) {
    tensors.emplace_back(weight.name, weight.tensor);
    Source::Import how{kept_type(weight)};
    if (weight.scale) how.scale = convert(*weight.scale, DType::F32, {}, 1);
    if (how.scale || how.kept_type != weight.tensor.type()) imports.emplace(weight.name, how);
  }
  return {Model(imported_metadata(checkpoint, architecture), std::move(tensors)),
          std::move(imports), checkpoint.files};
}

}  // namespace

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

Source open_source(const std::filesystem::path& path, std::string_view architecture) {
  if (!is_safetensors(path)) {
    Model model = Model::open(path);
    if (!architecture.empty()) {
      throw Error(ErrorCode::kInvalidArgument,
                  "an architecture can be given only for safetensors; to change a GGUF model's, "
                  "override the key general.architecture");
    }
    return {std::move(model)};
  }
  const Checkpoint checkpoint = Checkpoint::open(path);
  try {
    return import_checkpoint(checkpoint, architecture);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace quantmill
