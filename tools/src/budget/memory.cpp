#include "quantmill/tools/budget/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "budget/resident_bytes.h"
#include "model/dimensions/cache_layout.h"
#include "model/dimensions/graph_room.h"
#include "model/keys.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/text/choices.h"
#include "text/ascii.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

constexpr std::string_view kTokenEmbedding = "token_embd.weight";
/// llama.cpp's default for the tokens that it computes at once.
constexpr double kBatchTokens = 512;

void check_cache_type(DType type) {
  using enum DType;
  constexpr DType kTypes[] = {F32, F16, BF16, F8_E4M3, Q8_0, Q5_1, Q5_0, Q4_1, Q4_0, IQ4_NL};
  if (std::ranges::count(kTypes, type) > 0) return;
  std::vector<std::string_view> names;
  for (const DType each : kTypes) names.push_back(type_name(each));
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("`cache_type`: llama.cpp has no cache in {}; it has {}", type_name(type),
                          joined(names, ", ")));
}

void check_cache_fits(const Metadata& metadata, std::span<const TensorSpec> tensors,
                      const CacheLayout& layout, DType type) {
  const auto require = [&](bool holds, std::string_view cause) {
    if (holds) return;
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("`cache_type`: llama.cpp cannot run this model with a cache in {}, "
                            "since {}",
                            type_name(type), cause));
  };
  require(type != DType::F8_E4M3 || !layout.is_latent, "its attention is latent");
  require(!is_quantized(type) || layout.has_flash_attention, "it has no flash attention for it");
  for (const LayerCache& layer : layout.layers) {
    for (const double length : {layer.key_length, layer.value_length}) {
      require(std::fmod(length, static_cast<double>(block_values(type))) == 0,
              fmt::format("its heads of {} are no whole blocks", length));
    }
  }
  require(!is_quantized(type) || has_room_for_rotations(metadata, tensors, layout),
          "its graph would have more nodes than llama.cpp makes room for; use F8_E4M3 or F16");
}

/// llama.cpp's caches have a multiple of 256 cells.
double cells_for(double tokens) { return std::ceil(tokens / 256) * 256; }

/// The floats that one token has alive at once, at most, in the widest layer. The allocator reuses
/// what is dead, so the depth does not count.
double activation_values(const Metadata& metadata, std::span<const TensorSpec> tensors,
                         const CacheLayout& layout) {
  struct Layer {
    double mixer = 0;
    double feed_forward = 0;
  };
  const double width = own_count(metadata, "embedding_length").value_or(0);
  double experts = own_count(metadata, "expert_used_count").value_or(1);
  if (const Value* each = find_own_key(metadata, "expert_used_count");
      each != nullptr && each->type() == ValueType::kArray) {
    for (std::size_t i = 0; i < each->size(); ++i) {
      if ((*each)[i].is_integer()) experts = std::max(experts, (*each)[i].as<double>());
    }
  }
  std::map<std::uint32_t, Layer> layers;
  double per_layer_inputs = 0;
  for (const TensorSpec& tensor : tensors) {
    const auto rows = static_cast<double>(tensor.shape.rows());
    const auto columns = static_cast<double>(tensor.shape.row_length());
    if (tensor.name == "per_layer_token_embd.weight") per_layer_inputs = 4 * columns;
    const std::optional<std::uint32_t> number = layer_of(tensor.name);
    if (!number || tensor.shape.rank() < 2 || !tensor.name.ends_with(".weight") ||
        contains(tensor.name, ".nextn."))
      continue;
    Layer& layer = layers[*number];
    const Role role = role_of(tensor.name);
    if (role == Role::kDown) {
      // For experts: gate, up and their product, or their results before and after weighting.
      layer.feed_forward +=
          tensor.shape.rank() > 2 ? experts * std::max(3 * columns, columns + 2 * width) : columns;
    } else if (role == Role::kUp || role == Role::kGate) {
      if (tensor.shape.rank() == 2) layer.feed_forward += rows;
    } else if (!contains(tensor.name, "conv")) {
      // Each projection, and its copy after a norm, a rotation or a convolution.
      layer.mixer += (role == Role::kStateSpace ? 3 : 2) * rows;
    }
  }
  double widest = 0;
  for (const auto& [number, layer] : layers)
    widest = std::max({widest, layer.mixer, layer.feed_forward});
  return widest + per_layer_inputs + 6 * width * layout.streams;
}

double logit_values(std::span<const TensorSpec> tensors, const CacheLayout& layout) {
  std::uint64_t tokens = 0;
  for (const TensorSpec& tensor : tensors) {
    if (tensor.name == "output.weight" ||
        (tensor.name == kTokenEmbedding && !layout.layers.empty()))
      tokens = std::max(tokens, tensor.shape.rows());
  }
  return static_cast<double>(tokens);
}

/// A quantized cache, and an indexer's, is rotated by a square matrix for each layer.
double rotation_bytes(const LayerCache& layer, DType type) {
  const auto square = [](double side) { return 4 * side * side; };
  return square(layer.index_length) +
         (is_quantized(type) && layer.heads > 0 ? square(layer.key_length) + square(64) : 0);
}

std::uint64_t whole_bytes(double bytes) {
  if (bytes < 0x1p61) return static_cast<std::uint64_t>(std::ceil(bytes));
  throw Error(ErrorCode::kLimit, "the model's keys ask for more memory than can be counted");
}

}  // namespace

std::uint64_t resident_bytes(const TensorSpec& tensor, bool is_tied) {
  using enum DType;
  // On x86-64 llama.cpp interleaves the rows of these types for its products, and lets go of the
  // file's pages. But it still looks tokens up in the file's embedding.
  constexpr DType kRepacked[] = {Q4_0, Q4_K, Q2_K, IQ4_NL, MXFP4};
  const bool is_held_twice = is_tied && tensor.name == kTokenEmbedding &&
                             tensor.shape.rows() % 8 == 0 &&
                             std::ranges::count(kRepacked, tensor.type) > 0;
  return (byte_size(tensor.type, tensor.shape) + 63) / 64 * 64 * (is_held_twice ? 2 : 1);
}

MemoryEstimate estimate_memory(const Metadata& metadata, std::span<const TensorSpec> tensors,
                               const ContextOptions& context) {
  if (context.ctx == 0 || context.ctx > INT32_MAX) {
    throw Error(ErrorCode::kInvalidArgument, "`ctx` must be from 1 to 2147483647 tokens");
  }
  const DType type = context.cache_type;
  check_cache_type(type);
  const CacheLayout layout = cache_layout(metadata);
  check_cache_fits(metadata, tensors, layout, type);

  const bool is_tied = !layout.layers.empty() &&
                       std::ranges::count(tensors, "output.weight", &TensorSpec::name) == 0;
  double weights = 0;
  for (const TensorSpec& tensor : tensors)
    weights += static_cast<double>(resident_bytes(tensor, is_tied));

  const auto tokens = static_cast<double>(context.ctx);
  const double cells = cells_for(tokens);
  const double batch =
      layout.layers.empty() ? std::max(cells, kBatchTokens) : std::min(tokens, kBatchTokens);
  const double window_cells = cells_for(std::min(cells, layout.window + batch));
  double cached_values = 0;
  double state = 0;
  double rotations = 0;
  bool attends = layout.layers.empty();
  for (const LayerCache& layer : layout.layers) {
    cached_values += layer.heads * (layer.key_length + layer.value_length) *
                         (layer.has_window ? window_cells : cells) +
                     layer.index_length * cells;
    state += 4 * layer.state_values;
    rotations += rotation_bytes(layer, type);
    attends = attends || layer.heads > 0;
  }

  const double mask_cells =
      !attends ? 0 : std::max(cells, batch) + (layout.window > 0 ? window_cells : 0);
  const double logits = logit_values(tensors, layout);
  // One layer's state is copied out, updated and written back.
  const double state_copies =
      layout.layers.empty()
          ? 0
          : 12 * std::ranges::max(layout.layers, {}, &LayerCache::state_values).state_values;
  constexpr double kSmallInputs = 1 << 17;
  const double compute = batch * (4 * (activation_values(metadata, tensors, layout) + logits) +
                                  2 * mask_cells + layout.score_bytes * cells) +
                         4 * logits + state_copies + rotations + kSmallInputs;
  return {context, whole_bytes(weights),
          whole_bytes(cached_values * bits_per_value(type) / 8 + state), whole_bytes(state),
          whole_bytes(compute)};
}

MemoryEstimate estimate_memory(const Model& model, const ContextOptions& context) {
  std::vector<TensorSpec> tensors;
  tensors.reserve(model.tensors().size());
  for (const NamedTensor& tensor : model.tensors())
    tensors.push_back({tensor.name(), tensor.type(), tensor.shape()});
  return estimate_memory(model.metadata(), tensors, context);
}

DType parse_cache_type(std::string_view text) {
  const DType type = parse_type(text);
  check_cache_type(type);
  return type;
}

}  // namespace quantmill
