#include "quantmill/tools/import.h"

#include <fmt/core.h>

#include "quantmill/exchange/checkpoint.h"
#include "source/safetensors_source.h"

namespace quantmill {
namespace {

Source import_unless_language_model(const Checkpoint& checkpoint, std::string_view architecture) {
  if (!checkpoint.language_model_sign.empty()) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("this is a language model (see \"{}\"), and quantmill does not map its "
                            "tensor names and tokenizer to llama.cpp's; run llama.cpp's "
                            "convert_hf_to_gguf.py on its folder, then quantize the result",
                            checkpoint.language_model_sign));
  }
  return safetensors_source(checkpoint, architecture);
}

}  // namespace

Source open_source(const std::filesystem::path& path, std::string_view architecture) {
  return open_source(path, SourceOptions{.architecture = std::string(architecture)});
}

Source open_source(const std::filesystem::path& path, const SourceOptions& options) {
  const std::string& architecture = options.architecture;
  if (!is_safetensors(path)) {
    Model model = Model::open(path);
    if (!architecture.empty()) {
      throw Error(ErrorCode::kInvalidArgument,
                  "an architecture can be given only for safetensors; to change a GGUF model's, "
                  "override the key general.architecture");
    }
    return model;
  }
  const Checkpoint checkpoint = Checkpoint::open(path);
  try {
    return import_unless_language_model(checkpoint, architecture);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace quantmill
