#include "source/safetensors_source.h"

#include <fmt/core.h>

#include "model/diffusion.h"
#include "model/keys.h"
#include "text/utf8.h"

namespace quantmill {
namespace {

/// The type in which GGUF holds a weight that no rule changes. It loses nothing that was stored.
DType kept_type(const Checkpoint::Weight& weight) {
  // Scaled, a value needs more digits than 16 bits have.
  if (weight.scale) return DType::F32;
  switch (const DType type = weight.tensor.type()) {
    case DType::F8_E4M3:
    case DType::F8_E5M2:
    case DType::F8_E4M3FNUZ:
    case DType::F8_E5M2FNUZ:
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
  Metadata metadata;
  for (const auto& [key, text] : checkpoint.metadata) {
    // The other keys of these families have types and meanings in GGUF.
    const bool reserved = key.starts_with("general.") || key.starts_with("split.");
    if (key == kArchitectureKey || !(reserved || key.empty() || key == "format")) {
      metadata.set(key, text);
    }
  }
  if (!architecture.empty()) metadata.set(kArchitectureKey, architecture);
  return metadata;
}

}  // namespace

Source safetensors_source(const Checkpoint& checkpoint, std::string_view architecture) {
  require_utf8(architecture, "the architecture");
  Source source;
  source.kind = Source::Kind::kSafetensors;
  source.metadata = imported_metadata(checkpoint, architecture);
  source.inputs = inputs_of(checkpoint.files);
  source.warnings = checkpoint.warnings;
  std::vector<std::string_view> names;
  for (const Checkpoint::Weight& weight : checkpoint.weights) {
    names.emplace_back(weight.name);
    SourceTensor& tensor = source.tensors.emplace_back(NamedTensor(weight.name, weight.tensor));
    tensor.kept_type = kept_type(weight);
    if (weight.scale) tensor.values = scaled(tensor.values, stored({weight.name, *weight.scale}));
  }
  std::string warning = diffusion_warning(architecture_of(source.metadata), names);
  if (!warning.empty()) source.warnings.push_back(std::move(warning));
  return source;
}

}  // namespace quantmill
