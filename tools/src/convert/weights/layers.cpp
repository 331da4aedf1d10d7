#include "convert/weights/layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "convert/weights/factors.h"
#include "convert/weights/fp4.h"
#include "convert/weights/scaled_codes.h"
#include "convert/weights/unpacked.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"

namespace quantmill {
namespace {

/// The scales of activations and caches, which llama.cpp does not round to these formats.
constexpr auto kActivationScales = std::to_array<std::string_view>(
    {"input_scale", "input_scale_ub", "input_zero_point", "input_global_scale", "activation_scale",
     "output_scale", "output_zero_point", "q_scale", "k_scale", "v_scale", "kv_scale", "prob_scale",
     "k_zero_point", "v_zero_point", "gate_up_proj_activation_scale",
     "down_proj_activation_scale"});

/// By the bits of a code.
constexpr std::array kNearestToCodes{DType::Q1_0, DType::Q2_K, DType::Q3_K, DType::Q4_0,
                                     DType::Q5_0, DType::Q6_K, DType::Q6_K, DType::Q8_0};

bool is_fp8_code(DType type) noexcept { return type == DType::F8_E4M3 || type == DType::F8_E5M2; }

Error layer_error(const TensorSource& tensor, std::string_view complaint) {
  return {ErrorCode::kMalformed,
          fmt::format("{} is {} {}, {}", tensor.place(), type_name(tensor.type()),
                      tensor.shape().to_string(), complaint)};
}

SourcePtr checked_companion(SourcePtr tensor, DType type, const Shape& shape) {
  if (tensor->type() != type || tensor->shape() != shape) {
    throw layer_error(*tensor,
                      fmt::format("but must be {} {}", type_name(type), shape.to_string()));
  }
  return tensor;
}

const Shape& checked_matrix(const TensorSource& tensor) {
  if (tensor.shape().rank() != 2 || tensor.shape().elements() == 0) {
    throw layer_error(tensor, "but must be a matrix");
  }
  return tensor.shape();
}

/// Whether there is a scale for each block. Writers differ in the dimensions of 1 that they keep.
bool scales_fit(const Shape& scales, const Shape& weight, ScaleBlock block) {
  const ScaleBlock grid = scale_grid(weight, block);
  if (scales.rank() == 2 && weight.rank() == 2) return scales == Shape{grid.rows, grid.columns};
  std::vector wanted{weight.matrices(), grid.rows, grid.columns};
  std::vector given(scales.dims().begin(), scales.dims().end());
  std::erase(wanted, 1);
  std::erase(given, 1);
  return given == wanted;
}

class LayerDecoder {
 public:
  LayerDecoder(std::span<const Safetensors::Entry> entries, const QuantScheme& scheme)
      : entries_(entries), scheme_(scheme), taken_(entries.size()) {
    places_.reserve(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) places_.emplace(entries[i].name, i);
  }

  Weights decode() {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!taken_[i]) decode_if_quantized(entries_[i].name, entries_[i].tensor);
    }
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (!taken_[i]) add_plain(entries_[i].name, entries_[i].tensor);
    }
    return std::move(weights_);
  }

 private:
  using Method = QuantScheme::Method;
  using Setting = QuantScheme::Setting;

  void decode_if_quantized(const std::string& name, const Tensor& tensor) {
    const std::string layer = name.substr(0, name.rfind('.') + 1);
    const std::string_view leaf = std::string_view(name).substr(layer.size());
    const bool is_matrix = tensor.shape().rank() > 1 && tensor.shape().elements() > 0;
    if (is_matrix && is_fp8_code(tensor.type()) && leaf.find("scale") == leaf.npos &&
        leaf != "weight_zero_point") {
      add_fp8(name, layer);
    } else if (leaf == "qweight" && scheme_.method == Method::kGptq) {
      add_gptq(layer);
    } else if (leaf == "qweight" && scheme_.method == Method::kAwq) {
      add_awq(layer);
    } else if (leaf.ends_with("proj_blocks")) {
      add_mxfp4_experts(name.substr(0, name.rfind('_')));
    } else if (scheme_.method == Method::kCompressedTensors) {
      if (leaf == "weight" && tensor.type() == DType::I8) add_compressed(layer, take(name));
      if (leaf != "weight_packed") return;
      if (tensor.type() == DType::U8) return add_fp4(layer, take(name), "weight_global_scale");
      add_compressed(layer, take(name));
    } else if (leaf == "weight" && tensor.type() == DType::U8 && scheme_.method == Method::kFp8) {
      add_fp4(layer, take(name), "weight_scale_2");
    }
  }

  /// Null if there is no such tensor. As a scale, a U8 is a power of two.
  SourcePtr take(const std::string& name, bool is_scale = false) {
    const auto found = places_.find(name);
    if (found == places_.end()) return nullptr;
    taken_[found->second] = true;
    const Tensor& tensor = entries_[found->second].tensor;
    const DType type = is_scale && tensor.type() == DType::U8 ? DType::F8_E8M0 : tensor.type();
    SourcePtr source = stored({name, Tensor(type, tensor.shape(), tensor.bytes())});
    if (is_scale && type_info(type).kind != TypeKind::kFloat) {
      throw layer_error(*source, "but a scale must be a float");
    }
    return source;
  }

  SourcePtr require(const TensorSource& owner, const std::string& name, bool is_scale = false) {
    if (SourcePtr source = take(name, is_scale)) return source;
    throw Error(ErrorCode::kNotFound,
                fmt::format("{} cannot be decoded without \"{}\"", owner.place(), name));
  }

  void add(const std::string& name, SourcePtr values, DType stored_type) {
    const auto same = places_.find(name);
    if (same != places_.end() && !taken_[same->second]) {
      throw Error(ErrorCode::kMalformed,
                  fmt::format("{} and \"{}\" are both the layer's weight", values->place(), name));
    }
    SourceTensor& tensor = weights_.tensors.emplace_back(name, std::move(values));
    tensor.stored_type = stored_type;
    // split_factors() knows where llama.cpp can do without floats.
    if (stored_type != DType::MXFP4) tensor.kept_type = DType::F32;
  }

  void add_plain(const std::string& name, const Tensor& tensor) {
    const std::string_view leaf = std::string_view(name).substr(name.rfind('.') + 1);
    if (scheme_.method != Method::kNone && std::ranges::count(kActivationScales, leaf) != 0) return;
    SourceTensor& plain = weights_.tensors.emplace_back(NamedTensor(name, tensor));
    const bool is_float = type_info(tensor.type()).kind == TypeKind::kFloat;
    if (leaf == "qweight" || leaf.starts_with("weight_scale") || leaf == "weight_packed" ||
        (leaf == "weight" && !is_float)) {
      throw layer_error(*plain.values, "and fits no quantization that config.json declares");
    }
    if (is_float && !is_gguf_type(tensor.type())) plain.kept_type = DType::F32;
  }

  /// The setting that a layer has. Throws unless those that `fits` accepts decode it alike.
  template <class Fits>
  Setting setting_for(const TensorSource& scales, const Shape& weight, const Fits& fits) const {
    const Setting* found = nullptr;
    for (const Setting& setting : scheme_.settings) {
      if (!scales_fit(scales.shape(), weight, setting.block) || !fits(setting)) continue;
      const ScaleBlock grid = scale_grid(weight, setting.block);
      if (found != nullptr &&
          (found->bits != setting.bits || scale_grid(weight, found->block) != grid ||
           (grid.rows > 1 && found->block.rows != setting.block.rows) ||
           (grid.columns > 1 && found->block.columns != setting.block.columns))) {
        throw layer_error(scales, "which fits several of the config's settings");
      }
      if (found == nullptr || setting.has_zero_points) found = &setting;
    }
    if (found != nullptr) return *found;
    throw layer_error(scales, fmt::format("and for a weight of {} the layer's tensors fit none of "
                                          "the bits and block sizes in the config",
                                          weight.to_string()));
  }

  bool is_all_zero(const TensorSource& source) {
    constexpr std::uint64_t kStep = 1 << 16;
    for (std::uint64_t first = 0; first < source.shape().elements(); first += kStep) {
      std::vector<float> values(std::min(kStep, source.shape().elements() - first));
      reader_.read_values(source, first, values);
      if (std::ranges::count(values, 0.0F) != std::ssize(values)) return false;
    }
    return true;
  }

  float factor_in(const TensorSource& tensor, bool is_divisor = false) {
    float factor = 0;
    if (tensor.shape().elements() == 1) reader_.read_values(tensor, 0, {&factor, 1});
    if (is_divisor) factor = 1 / factor;
    if (tensor.shape().elements() == 1 && std::isfinite(factor)) return factor;
    throw layer_error(tensor, "but must be one number that gives a finite scale");
  }

  void add_fp8(const std::string& name, const std::string& layer) {
    SourcePtr scales = take(name + "_scale_inv", true);
    if (!scales) scales = take(name + "_scale", true);
    // A model that was only cast to FP8 has no scales.
    if (!scales && scheme_.method == Method::kNone) return;
    const SourcePtr codes = take(name);
    if (!scales) scales = require(*codes, name + "_scale_inv");
    if (const SourcePtr zeros = take(layer + "weight_zero_point"); zeros && !is_all_zero(*zeros)) {
      throw layer_error(*zeros, "but FP8 has no zero points");
    }
    const auto is_wide = [](const Setting& setting) { return setting.bits == 8; };
    const ScaleBlock block = setting_for(*scales, codes->shape(), is_wide).block;
    add(name,
        scales->shape().elements() == 1
            ? with_factor(codes, factor_in(*scales))
            : scaled_codes({.codes = codes, .scales = scales, .block = block}),
        codes->type());
  }

  void add_integers(const std::string& layer, ScaledCodes parts) {
    if (parts.groups) checked_companion(parts.groups, DType::I32, {parts.codes->shape()[1]});
    const DType nearest = kNearestToCodes[parts.bits - 1];
    SourcePtr values = scaled_codes(std::move(parts));
    if (scheme_.turns_conv1d && scheme_.method != Method::kCompressedTensors &&
        layer.find(".c_") != std::string::npos) {
      values = transpose(std::move(values));
    }
    add(layer + "weight", std::move(values), nearest);
  }

  Shape unpacked_shape(const SourcePtr& sizes) {
    const DType type = sizes->type() == DType::I32 ? DType::I32 : DType::I64;
    std::array<float, 2> dims{};
    reader_.read_values(*checked_companion(sizes, type, {2}), 0, dims);
    if (!std::ranges::all_of(dims, [](float size) { return size >= 1 && size < 0x1p24F; })) {
      throw layer_error(*sizes, "and holds a size that is not from 1 to 16777215");
    }
    return {static_cast<std::uint64_t>(dims[0]), static_cast<std::uint64_t>(dims[1])};
  }

  /// The integers of compressed-tensors, as I8 or packed.
  void add_compressed(const std::string& layer, SourcePtr codes) {
    const bool packed = codes->type() != DType::I8;
    const Shape shape =
        packed ? unpacked_shape(require(*codes, layer + "weight_shape")) : checked_matrix(*codes);
    const SourcePtr scales = require(*codes, layer + "weight_scale", true);
    SourcePtr zeros = take(layer + "weight_zero_point");
    const bool has_symmetric = std::ranges::any_of(
        scheme_.settings, [](const Setting& setting) { return !setting.has_zero_points; });
    const Setting setting = setting_for(*scales, shape, [&](const Setting& one) {
      return !packed || BitPacking{one.bits}.words_for(shape) == codes->shape();
    });
    if (!zeros && !has_symmetric) zeros = require(*codes, layer + "weight_zero_point");
    if (packed) {
      codes = unpacked(checked_companion(codes, DType::I32, codes->shape()), shape, {setting.bits});
    }
    if (zeros && packed && zeros->type() == DType::I32) {
      const ScaleBlock grid = scale_grid(shape, setting.block);
      zeros = unpacked_checked(zeros, {grid.rows, grid.columns},
                               {setting.bits, BitPacking::Along::kColumns});
    } else if (zeros) {
      checked_companion(zeros, DType::I8, scales->shape());
    }
    // Nothing holds a byte to the bits that the config gives it.
    add_integers(layer, {codes, scales, setting.block, zeros, take(layer + "weight_g_idx"),
                         packed ? setting.bits : 8});
  }

  static SourcePtr unpacked_checked(const SourcePtr& words, const Shape& matrix,
                                    const BitPacking& packing) {
    return unpacked(checked_companion(words, DType::I32, packing.words_for(matrix)), matrix,
                    packing);
  }

  /// GPTQ and AWQ store the transposes of their tensors.
  SourcePtr take_turned(const TensorSource& owner, const std::string& name, bool is_scale = false) {
    const SourcePtr source = require(owner, name, is_scale);
    checked_matrix(*source);
    return transpose(source);
  }

  void add_gptq(const std::string& layer) {
    const SourcePtr words = take(layer + "qweight");
    const Shape& packed = checked_matrix(*words);
    const SourcePtr scales = take_turned(*words, layer + "scales", true);
    const SourcePtr zeros = require(*words, layer + "qzeros");
    const std::uint64_t bits = checked_matrix(*zeros)[1] * 32 / packed[1];
    if (bits < 1 || bits > 8) throw layer_error(*zeros, "which does not fit the layer's qweight");
    const Shape shape{packed[1], packed[0] * 32 / bits};
    const Setting setting =
        setting_for(*scales, shape, [&](const Setting& one) { return one.bits == bits; });
    checked_companion(
        words, DType::I32,
        BitPacking{bits, BitPacking::Along::kColumns}.words_for({shape[1], shape[0]}));
    const BitPacking zero_packing{.bits = bits, .less_one = scheme_.zeros_less_one};
    const Shape grid{scale_grid(shape, setting.block).columns, shape[0]};
    add_integers(layer, {unpacked(transpose(words), shape, {bits}), scales, setting.block,
                         transpose(unpacked_checked(zeros, grid, zero_packing)),
                         take(layer + "g_idx"), bits});
    // Early releases of AutoGPTQ gave every layer a bias.
    if (const auto bias = places_.find(layer + "bias"); bias != places_.end()) {
      const auto& [name, tensor] = entries_[bias->second];
      if (is_all_zero(*stored({name, tensor}))) weights_.spare.insert(name);
    }
  }

  void add_awq(const std::string& layer) {
    const SourcePtr words = take(layer + "qweight");
    const Shape shape{checked_matrix(*words)[1] * 8, words->shape()[0]};
    const SourcePtr scales = take_turned(*words, layer + "scales", true);
    const Setting setting = setting_for(*scales, shape, [](const Setting&) { return true; });
    // A word holds the rows 0, 2, 4, 6, 1, 3, 5 and 7.
    const auto rows_of = [&](const SourcePtr& packed, std::uint64_t columns) {
      checked_companion(packed, DType::I32, {columns, shape[0] / 8});
      return regroup(
          unpacked(transpose(packed), {shape[0], columns}, {4, BitPacking::Along::kColumns}), 0, 2,
          4, shape[0] / 8);
    };
    const std::uint64_t groups = scale_grid(shape, setting.block).columns;
    add_integers(layer, {rows_of(words, shape[1]), scales, setting.block,
                         rows_of(require(*words, layer + "qzeros"), groups), nullptr, 4});
  }

  void add_mxfp4_experts(const std::string& name) {
    const SourcePtr codes = take(name + "_blocks");
    const Shape& bytes = codes->shape();
    if (codes->type() != DType::U8 || bytes.rank() != 4 || bytes[3] != 16) {
      throw layer_error(*codes, "but must be U8 [experts, rows, blocks, 16]");
    }
    const SourcePtr scales = checked_companion(require(*codes, name + "_scales", true),
                                               DType::F8_E8M0, {bytes[0], bytes[1], bytes[2]});
    add(name, fp4_blocks(DType::MXFP4, {bytes[0], bytes[1], bytes[2] * 32}, codes, scales),
        DType::MXFP4);
  }

  void add_fp4(const std::string& layer, const SourcePtr& codes, std::string_view factor_name) {
    const Shape shape{checked_matrix(*codes)[0], codes->shape()[1] * 2};
    const SourcePtr scales = require(*codes, layer + "weight_scale", true);
    const bool is_mx = scales->type() == DType::F8_E8M0;
    const DType type = is_mx ? DType::MXFP4 : DType::NVFP4;
    const std::uint64_t group = is_mx ? 32 : 16;
    if (shape[1] % group != 0 || shape.elements() % block_values(type) != 0) {
      throw layer_error(*codes, fmt::format("which is no whole blocks of {}", type_name(type)));
    }
    checked_companion(scales, is_mx ? DType::F8_E8M0 : DType::F8_E4M3,
                      {shape[0], shape[1] / group});
    // A block of NVFP4 has four groups, and may span rows if they are not to be kept.
    const Shape whole = shape[1] % block_values(type) == 0 ? shape : Shape{shape.elements()};
    SourcePtr values = fp4_blocks(type, whole, codes, scales);
    if (!is_mx) {
      const SourcePtr given = require(*codes, layer + std::string(factor_name), true);
      values =
          with_factor(std::move(values), factor_in(*given, factor_name == "weight_global_scale"));
    }
    take(layer + "weight_shape");
    add(layer + "weight", reshape(std::move(values), shape), type);
  }

  std::span<const Safetensors::Entry> entries_;
  const QuantScheme& scheme_;
  std::unordered_map<std::string_view, std::size_t> places_;
  std::vector<bool> taken_;
  SourceReader reader_;
  Weights weights_;
};

}  // namespace

Weights decode_layers(std::span<const Safetensors::Entry> entries, const QuantScheme& scheme) {
  return LayerDecoder(entries, scheme).decode();
}

}  // namespace quantmill
