#include "convert/weights/weights.h"

#include "convert/weights/weight_files.h"

namespace quantmill {

Weights read_weights(Folder& folder, const Json& config, const SourceOptions& options) {
  if (config["quantization_config"] || !options.adapters.empty()) {
    throw folder.error(ErrorCode::kUnsupported, {}, "only plain weights can be read");
  }
  const Safetensors files = open_weight_files(folder);
  Weights weights;
  weights.inputs = inputs_of(files.files);
  for (const auto& [name, tensor] : files.tensors) {
    weights.tensors.emplace_back(NamedTensor(name, tensor));
  }
  return weights;
}

void finish_weights(Source& /*source*/, const SourceOptions& /*options*/) {}

}  // namespace quantmill
