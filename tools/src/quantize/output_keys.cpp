#include "quantize/output_keys.h"

#include <algorithm>

#include "model/keys.h"
#include "quantmill/tools/text/values.h"

namespace quantmill {
namespace {

constexpr std::string_view kImatrixKeys = "quantize.imatrix.";

/// The last part of a path from any system, within the 127 bytes that llama-quantize keeps.
std::string bare_file_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of("/\\") + 1);
  const std::string_view name = path.substr(path.find_last_of("/\\") + 1);
  std::size_t size = std::min<std::size_t>(name.size(), 127);
  while (size > 0 && size < name.size() && (name[size] & 0xC0) == 0x80) --size;
  return std::string(name.substr(0, size));
}

/// Of several, the first gives the names.
void describe_imatrix(Metadata& metadata, const ImportanceIndex& importance) {
  const auto set = [&](std::string_view name, Value value) {
    metadata.set_last(std::string(kImatrixKeys).append(name), std::move(value));
  };
  const Imatrix& first = importance.imatrices().front();
  std::uint32_t chunks = 0;
  for (const Imatrix& imatrix : importance.imatrices()) chunks += imatrix.chunks;
  if (!first.path.empty()) set("file", bare_file_name(first.path.string()));
  if (!first.dataset.empty()) set("dataset", bare_file_name(first.dataset));
  set("entries_count", static_cast<std::uint32_t>(importance.size()));
  if (chunks > 0) set("chunks_count", chunks);
}

}  // namespace

std::string MetadataOptions::pre_tokenizer() const {
  constexpr std::string_view kKey = "tokenizer.ggml.pre";
  Metadata metadata;
  for (const std::string& text : override_kv) {
    if (text.starts_with(kKey)) apply_override(metadata, text);
  }
  return metadata.get<std::string>(kKey).value_or("");
}

const Preset* preset_of(const Metadata& metadata) {
  const Value* id = metadata.find(kFileTypeKey);
  return id != nullptr && id->is_integer() ? find_preset(id->to_string()) : nullptr;
}

void apply_overrides(Metadata& metadata, const MetadataOptions& options) {
  for (const std::string& text : options.override_kv) apply_override(metadata, text);
}

Metadata output_keys(const Metadata& source, const Preset* preset, const Metadata* example,
                     const MetadataOptions& options, const ImportanceIndex& importance) {
  Metadata metadata = source;
  metadata.set_last("general.quantization_version", std::uint32_t{2});
  if (preset != nullptr && preset->id) {
    metadata.set_last(kFileTypeKey, *preset->id);
  } else if (const Value* id = example != nullptr ? example->find(kFileTypeKey) : nullptr) {
    metadata.set_last(kFileTypeKey, *id);
  } else {
    metadata.erase(kFileTypeKey);
  }
  const bool converts = preset == nullptr || preset->base;
  for (const auto& [key, value] : source) {
    if (converts && key.starts_with(kImatrixKeys)) metadata.erase(key);
  }
  apply_overrides(metadata, options);
  if (converts && importance.size() > 0) describe_imatrix(metadata, importance);
  return metadata;
}

}  // namespace quantmill
