#include "quantmill/exchange/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "json.h"
#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

using nlohmann::json;
using Names = std::initializer_list<std::string_view>;
using TensorsByName = std::map<std::string, const Tensor*, std::less<>>;

/// A scheme that we refuse, and how a name ends that gives it away. Earlier rows are surer.
struct ForeignScheme {
  std::string_view ending;
  std::string_view name;
};

constexpr auto kForeignSchemes = std::to_array<ForeignScheme>({
    {"g_idx", "GPTQ"},
    {"wscales", "SVDQuant"},
    {"qweight", "AWQ or GPTQ"},
    {"pre_quant_scale", "AWQ"},
    {"weight_scale_2", "NVFP4"},
    {"weight_global_scale", "NVFP4"},
    {"weight_packed", "compressed-tensors' packing"},
    {"weight_zero_point", "zero points"},
    {"weight.absmax", "bitsandbytes"},
    {"SCB", "bitsandbytes"},
    {"down_proj_blocks", "MXFP4"},
    {"weight._data", "quanto"},
    {"_weight_qdata", "torchao"},
    {"q_invperm", "EXL2"},
    {"trellis", "EXL3"},
    {"W_q", "HQQ"},
});

/// The values of `quant_method` that may stand for plain FP8. The tensors then decide.
const Names kFp8Methods{"fp8", "fbgemm_fp8", "compressed-tensors", "modelopt"};

/// What the scale of LAYER.weight is called in LAYER. Each is multiplied, even the "inverse".
const Names kWeightScales{"weight_scale", "scale_weight", "weight_scale_inv", "qscale_weight"};

/// Scales of activations, and markers of the scheme.
const Names kFp8Leftovers{"input_scale", "scale_input",  "input_scale_ub", "activation_scale",
                          "qscale_act",  "output_scale", "k_scale",        "v_scale",
                          "kv_scale",    "scaled_fp8",   "comfy_quant"};

const Names kTokenTables{
    "embed_tokens.weight", "wte.weight",     "tok_embeddings.weight", "word_embeddings.weight",
    "embed_in.weight",     "lm_head.weight", "token_embd.weight",     "backbone.embeddings.weight"};

/// Whether `name` is `ending`, or ends with it after a dot.
bool ends_in(std::string_view name, std::string_view ending) noexcept {
  return name.ends_with(ending) &&
         (name.size() == ending.size() || name[name.size() - ending.size() - 1] == '.');
}

bool ends_in_any(std::string_view name, Names endings) noexcept {
  return std::ranges::any_of(endings, [&](auto ending) { return ends_in(name, ending); });
}

/// Up to and with the last dot.
std::string layer_prefix(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

bool is_fp8_weight(const Tensor& tensor) noexcept {
  using enum DType;
  const DType type = tensor.type();
  return type == F8_E4M3 || type == F8_E5M2 || type == F8_E4M3FNUZ || type == F8_E5M2FNUZ;
}

bool is_float(const Tensor& tensor) noexcept {
  return type_info(tensor.type()).kind == TypeKind::kFloat;
}

Error scheme_refusal(std::string_view scheme, std::string_view sign) {
  return {ErrorCode::kUnsupported,
          fmt::format("this model is quantized with {:.100} (see \"{:.200}\"), which quantmill "
                      "cannot decode; start from 16-bit weights, or FP8 scaled per tensor or row",
                      scheme, sign)};
}

json parse_config(std::string_view given) {
  std::string text(given.substr(0, limits::kSafetensorsJsonBytes + 1));
  // Python writes these words, which JSON lacks, and no value that we read can be one.
  for (const std::string_view word : {"Infinity", "NaN"}) {
    for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at)) {
      text.replace(at, word.size(), word.size(), ' ')[at] = '0';
    }
  }
  try {
    return parse_json_object(text, limits::kSafetensorsJsonBytes, RepeatedKeys::kKeepLast);
  } catch (const Error& error) {
    throw error.within("config.json");
  }
}

/// The scheme that config.json declares, unless that may be plain FP8.
std::string configured_scheme(const json& config) {
  const json::json_pointer place("/quantization_config/quant_method");
  if (!config.contains(place) || !config[place].is_string()) return {};
  std::string method = config[place];
  if (std::ranges::count(kFp8Methods, method) != 0) return {};
  return method == "gptq" ? "GPTQ" : method == "awq" ? "AWQ" : method;
}

void refuse_foreign_schemes(const TensorsByName& tensors, const std::string& configured) {
  if (!configured.empty()) throw scheme_refusal(configured, "config.json");
  for (const ForeignScheme& scheme : kForeignSchemes) {
    for (const auto& [name, tensor] : tensors) {
      if (ends_in(name, scheme.ending)) throw scheme_refusal(scheme.name, name);
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (type_info(tensor->type()).kind == TypeKind::kOpaque ||
        (ends_in(name, "weight") && !is_float(*tensor) && tensor->shape().rank() > 1)) {
      throw scheme_refusal(fmt::format("{} weights", type_name(tensor->type())), name);
    }
  }
}

/// The names that the scale of this tensor could have.
std::vector<std::string> scale_names(const std::string& name, const Tensor& tensor) {
  std::vector<std::string> names;
  if (ends_in(name, "weight")) {
    for (const std::string_view scale : kWeightScales) {
      names.push_back(layer_prefix(name).append(scale));
    }
    // Beside any other weight, LAYER.scale is a parameter of the model.
    if (is_fp8_weight(tensor) && tensor.shape().rank() > 1) {
      names.push_back(layer_prefix(name) + "scale");
    }
  } else if (is_fp8_weight(tensor)) {
    names = {name + "_scale", name + "_scale_inv"};
  }
  return names;
}

/// Whether each value of the scale belongs to whole rows.
bool covers_rows(const Shape& scale, const Shape& weight) noexcept {
  auto dims = scale.dims();
  while (!dims.empty() && dims.back() == 1) dims = dims.first(dims.size() - 1);
  return dims.empty() || (dims.size() < weight.rank() &&
                          std::ranges::equal(dims, weight.dims().first(dims.size())));
}

/// Gives each weight its scale, and returns the names of those scales.
std::set<std::string> attach_scales(std::vector<Checkpoint::Weight>& weights,
                                    const TensorsByName& tensors) {
  std::set<std::string> used;
  for (Checkpoint::Weight& weight : weights) {
    for (const std::string& name : scale_names(weight.name, weight.tensor)) {
      const auto found = tensors.find(name);
      if (found == tensors.end()) continue;
      const Tensor& scale = *found->second;
      // A model that was merely cast to FP8 has its own parameters in FP8 too.
      if (ends_in(name, "scale") && is_fp8_weight(scale)) continue;
      if (!covers_rows(scale.shape(), weight.tensor.shape())) {
        throw scheme_refusal(
            fmt::format("block scales, {} of them for a tensor of {}", scale.shape().to_string(),
                        weight.tensor.shape().to_string()),
            name);
      }
      if (weight.scale) throw scheme_refusal("two scales for one tensor", name);
      if (!is_float(scale) || !is_float(weight.tensor))
        throw scheme_refusal("integer scales", name);
      weight.scale = scale;
      used.insert(name);
    }
  }
  return used;
}

/// Without its scale an FP8 weight is far off, so a scale that found no weight is an error.
void refuse_stray_scales(const std::vector<Checkpoint::Weight>& weights) {
  std::set<std::string> fp8_layers;
  for (const auto& [name, tensor, scale] : weights) {
    if (is_fp8_weight(tensor) && tensor.shape().rank() > 1 && ends_in(name, "weight")) {
      fp8_layers.insert(layer_prefix(name));
    }
  }
  for (const auto& [name, tensor, scale] : weights) {
    const std::string layer = layer_prefix(name);
    const bool beside_fp8 = fp8_layers.contains(layer) && !is_fp8_weight(tensor) &&
                            name.find("scale", layer.size()) != std::string::npos;
    const bool below_fp8 = layer.ends_with("weight.") &&
                           fp8_layers.contains(layer_prefix(layer.substr(0, layer.size() - 1)));
    if (beside_fp8 || below_fp8 || ends_in_any(name, kWeightScales)) {
      throw scheme_refusal("FP8 scales of an unknown kind", name);
    }
  }
}

std::string find_language_model(const TensorsByName& tensors, const json& config) {
  std::string sign;
  for (const auto& [name, tensor] : tensors) {
    // A whole diffusion checkpoint brings its text encoders along.
    if (name.find("diffusion_model.") != std::string::npos) return {};
    if (sign.empty() && (ends_in_any(name, kTokenTables) || name == "shared.weight")) sign = name;
  }
  const json::json_pointer place("/architectures/0");
  if (sign.empty() && config.contains(place) && config[place].is_string()) {
    std::string model_class = config[place];
    if (model_class.ends_with("LM") || model_class.ends_with("LMHeadModel")) return model_class;
  }
  return sign;
}

}  // namespace

Checkpoint Checkpoint::read(Safetensors contents, std::string_view config_json) {
  const json config = parse_config(config_json);
  TensorsByName tensors;
  Checkpoint checkpoint;
  for (const auto& [name, tensor] : contents.tensors) {
    tensors.emplace(name, &tensor);
    checkpoint.weights.push_back({name, tensor, std::nullopt});
  }
  refuse_foreign_schemes(tensors, configured_scheme(config));

  if (std::ranges::any_of(checkpoint.weights, is_fp8_weight, &Weight::tensor)) {
    const std::set<std::string> scales = attach_scales(checkpoint.weights, tensors);
    std::erase_if(checkpoint.weights, [&](const Weight& weight) {
      return scales.contains(weight.name) || ends_in(weight.name, "scaled_fp8") ||
             (!scales.empty() && ends_in_any(weight.name, kFp8Leftovers));
    });
    refuse_stray_scales(checkpoint.weights);
  }
  checkpoint.files = std::move(contents.files);
  checkpoint.warnings = std::move(contents.faults);
  std::ranges::move(contents.warnings, std::back_inserter(checkpoint.warnings));
  checkpoint.metadata = std::move(contents.metadata);
  checkpoint.metadata.erase("_quantization_metadata");
  checkpoint.language_model_sign = find_language_model(tensors, config);
  return checkpoint;
}

Checkpoint Checkpoint::open(const std::filesystem::path& path, const SafetensorsOptions& options) {
  Safetensors contents = open_safetensors(path, options);
  const auto folder = std::filesystem::is_directory(path) ? path : path.parent_path();
  const auto config = folder / "config.json";
  try {
    if (!FileStamp::of(config)) return read(std::move(contents));
    contents.files.push_back(config);
    return read(std::move(contents), as_text(map_file(config).span()));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace quantmill
