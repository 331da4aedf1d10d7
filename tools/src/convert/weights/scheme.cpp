#include "convert/weights/scheme.h"

#include <fmt/core.h>

#include <algorithm>

#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

using QuantSetting = QuantScheme::Setting;

Error unknown_scheme_error(const Json& field) {
  return field.error(
      ErrorCode::kUnsupported,
      fmt::format("is {}, which quantmill cannot decode; start from the 16-bit "
                  "model, or one in FP8, compressed-tensors, GPTQ, AWQ, MXFP4 or NVFP4",
                  field.to_string(80)));
}

bool names_one_of(const Json& field, std::initializer_list<std::string_view> words) {
  return field.is_string() && std::ranges::any_of(words, [&](std::string_view word) {
           return equal_ignoring_case(field.as<std::string_view>(), word);
         });
}

void refuse_unless_one_of(const Json& field, std::initializer_list<std::string_view> words) {
  if (field && !names_one_of(field, words)) throw unknown_scheme_error(field);
}

std::uint64_t code_bits(const Json& field) {
  const auto bits = field.as<std::uint64_t>();
  if (bits < 1 || bits > 8) throw unknown_scheme_error(field);
  return bits;
}

/// A size of -1 is the whole row.
ScaleBlock group_block(const Json& size) {
  return {1, static_cast<std::uint64_t>(std::max(size.value_or<std::int32_t>(-1), 0))};
}

ScaleBlock listed_block(const Json& sizes) {
  const auto block = sizes.to_vector<std::uint32_t>();
  if (block.size() != 2 || block[0] == 0 || block[1] == 0) {
    throw sizes.error(ErrorCode::kMalformed, "must be two sizes above zero");
  }
  return {block[0], block[1]};
}

void add_quant_setting(QuantScheme& scheme, const QuantSetting& setting, const Json& place) {
  constexpr std::size_t kMostSettings = 64;
  for (const QuantSetting& known : scheme.settings) {
    if (known.bits == setting.bits && known.block == setting.block &&
        known.has_zero_points == setting.has_zero_points) {
      return;
    }
  }
  if (scheme.settings.size() == kMostSettings) {
    throw place.error(ErrorCode::kLimit,
                      fmt::format("is past the limit of {} different settings", kMostSettings));
  }
  scheme.settings.push_back(setting);
}

QuantScheme fp8_scheme(const Json& config) {
  QuantScheme scheme{.method = QuantScheme::Method::kFp8};
  if (const Json block = config["weight_block_size"]) {
    scheme.settings.push_back({.block = listed_block(block)});
  }
  return scheme;
}

QuantScheme modelopt_scheme(const Json& config) {
  const auto check = [](const Json& algorithm) {
    refuse_unless_one_of(algorithm, {"FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "NVFP4",
                                     "W4A16_NVFP4", "MIXED_PRECISION"});
  };
  check(config["quant_algo"]);
  config["quantized_layers"].for_each_member(
      [&](std::string_view, const Json& layer) { check(layer["quant_algo"]); });
  QuantScheme scheme{.method = QuantScheme::Method::kFp8};
  scheme.settings.push_back({.block = {128, 128}});
  return scheme;
}

/// A rotation that is folded into the weights is harmless. Any other must be applied as they run.
void refuse_online_transforms(const Json& transforms) {
  for (const Json::Member& group : transforms["config_groups"].members()) {
    for (const Json& use : group.value["apply"].items()) {
      if (!names_one_of(use["location"], {"weight_input", "weight_output"})) {
        throw use.error(ErrorCode::kUnsupported,
                        "rotates activations as the model runs, which quantmill cannot convert");
      }
    }
  }
}

QuantScheme compressed_tensors_scheme(const Json& config) {
  const auto check = [](const Json& format) {
    refuse_unless_one_of(format, {"dense", "float-quantized", "int-quantized", "naive-quantized",
                                  "pack-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized",
                                  "mxfp8-quantized", "mixed-precision"});
  };
  check(config["format"]);
  refuse_unless_one_of(config["sparsity_config"]["format"], {"dense"});
  refuse_online_transforms(config["transform_config"]);
  QuantScheme scheme{.method = QuantScheme::Method::kCompressedTensors, .settings = {}};
  for (const Json::Member& group : config["config_groups"].members()) {
    check(group.value["format"]);
    const Json weights = group.value["weights"];
    if (!weights) continue;
    const Json strategy = weights["strategy"];
    refuse_unless_one_of(strategy, {"tensor", "channel", "group", "tensor_group", "block"});
    QuantSetting setting{.bits = code_bits(weights["num_bits"]),
                         .has_zero_points = !weights["symmetric"].value_or(true)};
    if (strategy.is("block")) {
      setting.block = listed_block(weights["block_structure"]);
    } else if (strategy ? !strategy.is("tensor") : bool(weights["group_size"])) {
      setting.block = group_block(weights["group_size"]);
    }
    add_quant_setting(scheme, setting, group.value);
  }
  return scheme;
}

QuantScheme gptq_scheme(const Json& config) {
  const Json format = config["checkpoint_format"].or_else(config["format"]);
  refuse_unless_one_of(format, {"gptq", "gptq_v2"});
  if (const Json rotation = config["rotation"].or_else(config["meta"]["rotation"])) {
    throw unknown_scheme_error(rotation);
  }
  if (const Json marlin = config["is_marlin_format"]; marlin.value_or(false)) {
    throw unknown_scheme_error(marlin);
  }
  QuantScheme scheme{.method = QuantScheme::Method::kGptq,
                     .settings = {},
                     .zeros_less_one = !names_one_of(format, {"gptq_v2"})};
  const auto add = [&](const Json& layers) {
    const Json field = layers["bits"].or_else(config["bits"]);
    const std::uint64_t bits = code_bits(field);
    if (bits == 1 || (bits > 4 && bits < 8)) throw unknown_scheme_error(field);
    const ScaleBlock block = group_block(layers["group_size"].or_else(config["group_size"]));
    add_quant_setting(scheme, {bits, block, true}, layers);
  };
  add(config);
  config["dynamic"].for_each_member([&](std::string_view, const Json& layers) {
    if (layers.is_object()) add(layers);
  });
  return scheme;
}

QuantScheme awq_scheme(const Json& config) {
  for (const char* field : {"version", "format", "checkpoint_format"}) {
    refuse_unless_one_of(config[field], {"gemm"});
  }
  if (names_one_of(config["backend"], {"llm-awq"})) throw unknown_scheme_error(config["backend"]);
  const Json bits = config["bits"].or_else(config["w_bit"]);
  if (code_bits(bits) != 4) throw unknown_scheme_error(bits);
  return {
      .method = QuantScheme::Method::kAwq,
      .settings = {{4, group_block(config["group_size"].or_else(config["q_group_size"])), true}}};
}

QuantScheme scheme_of_files(Folder& folder, const Json& config) {
  const Json own = config["quantization_config"]
                       .or_else(config["text_config"]["quantization_config"])
                       .or_else(config["compression_config"]);
  // ModelOpt's own file is the fuller one.
  if (!own["quant_method"] || own["quant_method"].is("modelopt")) {
    if (const Json modelopt = folder.json("hf_quant_config.json")["quantization"]) {
      return modelopt_scheme(modelopt);
    }
  }
  if (own.size() > 0) return parse_quant_scheme(own);
  if (const Json gptq = folder.json("quantize_config.json")) {
    return gptq["quant_method"] ? parse_quant_scheme(gptq) : gptq_scheme(gptq);
  }
  if (const Json awq = folder.json("quant_config.json"); awq["w_bit"]) return awq_scheme(awq);
  return {};
}

}  // namespace

QuantScheme parse_quant_scheme(const Json& quantization) {
  const Json method = quantization["quant_method"];
  if (names_one_of(method, {"fp8", "fbgemm_fp8"})) return fp8_scheme(quantization);
  if (names_one_of(method, {"compressed-tensors"})) return compressed_tensors_scheme(quantization);
  if (names_one_of(method, {"gptq"})) return gptq_scheme(quantization);
  if (names_one_of(method, {"awq"})) return awq_scheme(quantization);
  if (names_one_of(method, {"mxfp4"})) return {.method = QuantScheme::Method::kMxfp4};
  if (method ? method.is("modelopt") : bool(quantization["quant_algo"])) {
    return modelopt_scheme(quantization);
  }
  throw unknown_scheme_error(method ? method : quantization);
}

QuantScheme read_quant_scheme(Folder& folder, const Json& config) {
  QuantScheme scheme = scheme_of_files(folder, config);
  scheme.turns_conv1d = config["model_type"].is("gpt2");
  return scheme;
}

}  // namespace quantmill
