#include "convert/weights/weights.h"

#include "convert/lora/lora.h"
#include "convert/lora/peft.h"
#include "convert/weights/factors.h"
#include "convert/weights/layers.h"
#include "convert/weights/weight_files.h"

namespace quantmill {

Weights read_weights(Folder& folder, const Json& config, const SourceOptions& options) {
  const QuantScheme scheme = read_quant_scheme(folder, config);
  const Safetensors files = open_weight_files(folder, {.force = options.force});
  Weights weights = decode_layers(files.tensors, scheme);
  weights.inputs = inputs_of(files.files);
  weights.warnings = files.faults;
  const Json tied =
      config["tie_word_embeddings"].or_else(config["text_config"]["tie_word_embeddings"]);
  const PeftBase base{.is_gpt2 = config["model_type"].is("gpt2"),
                      .is_gpt_oss = config["model_type"].is("gpt_oss"),
                      .is_tied = tied.is_bool() && tied.as<bool>()};
  merge_peft(weights, base, open_peft_adapters(options.adapters));
  return weights;
}

void finish_weights(Source& source, const SourceOptions& options) {
  merge_gguf_adapters(source, options.adapters);
  for (SourceTensor& tensor : source.tensors) {
    // A move may have broken its blocks.
    if (is_quantized(tensor.kept_type) && tensor.values->type() != tensor.kept_type) {
      tensor.kept_type = DType::F32;
    }
  }
  split_factors(source.tensors);
}

}  // namespace quantmill
