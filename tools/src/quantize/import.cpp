#include "quantmill/tools/import.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "convert/convert.h"
#include "convert/hub.h"
#include "convert/lora/lora.h"
#include "quantmill/exchange/checkpoint.h"
#include "source/safetensors_source.h"

namespace quantmill {
namespace {

bool is_peft_factor(const Checkpoint::Weight& weight) {
  return weight.name.starts_with("base_model.model.") &&
         weight.name.find(".lora_") != std::string::npos;
}

Source under_own_names(const std::filesystem::path& path, const SourceOptions& options) {
  if (!options.adapters.empty()) {
    throw Error(ErrorCode::kUnsupported, "adapters can be merged only into a language model")
        .within(path.string());
  }
  const Checkpoint checkpoint = Checkpoint::open(path, {.force = options.force});
  if (options.architecture.empty() &&
      std::any_of(checkpoint.weights.begin(), checkpoint.weights.end(), is_peft_factor)) {
    throw Error(ErrorCode::kWrongFormat,
                "this is a LoRA adapter, not a model; give its base model, and this as `lora`")
        .within(path.string());
  }
  if (options.architecture.empty() && !checkpoint.language_model_sign.empty()) {
    throw unconverted_error(path, checkpoint.language_model_sign);
  }
  try {
    return safetensors_source(checkpoint, options.architecture);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

Source open_source(const std::filesystem::path& path, std::string_view architecture) {
  return open_source(path, SourceOptions{.architecture = std::string(architecture)});
}

Source open_source(const std::filesystem::path& path, const SourceOptions& options) {
  const std::filesystem::path local = local_model_path(path);
  const std::string& architecture = options.architecture;
  if (!is_safetensors(local)) {
    Model model = Model::open(local);
    if (!architecture.empty()) {
      throw Error(ErrorCode::kInvalidArgument,
                  "an architecture can be given only for safetensors; to change a GGUF model's, "
                  "override the key general.architecture");
    }
    Source source = model;
    merge_adapters(source, options.adapters);
    return source;
  }
  if (architecture.empty()) {
    if (std::optional<Source> source = convert_checkpoint(local, options))
      return *std::move(source);
  }
  return under_own_names(local, options);
}

}  // namespace quantmill
