#include "model/dimensions/feed_forward.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "model/keys.h"
#include "quantmill/tools/model/roles.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

enum WidthKind : std::uint8_t { kDenseWidth, kExpertWidth, kSharedWidth };

struct WidthNames {
  std::string_view suffix;  ///< Of "ffn_down" and the like.
  std::string_view key;
  std::string_view what;
};

constexpr std::array<WidthNames, 3> kWidthNames = {{
    {"", "feed_forward_length", "the feed-forward width"},
    {"_exps", "expert_feed_forward_length", "the experts' width"},
    {"_shexp", "expert_shared_feed_forward_length", "the shared experts' width"},
}};

/// Whose keys give the widths of the experts and of the shared experts. Where the shared ones take
/// the experts' key, they are a multiple of it.
struct WidthRow {
  std::string_view architectures;
  WidthKind experts;
  WidthKind shared;
};

// A hidden unit whose rows and biases are zero must add nothing, and change no other unit. That
// rules out BitNet and MPT (a norm or scales over the units), Gemma 3n (a threshold from their mean
// and deviation) and Apertus (xIELU is not zero at zero).
constexpr WidthRow kWidthRows[] = {
    {"arcee baichuan bailingmoe2 bailingmoe3 beam bert bloom chatglm clover_moe codeshell cohere2 "
     "cohere2moe command-r deci domynedge dream ernie4_5 ernie4_5-moe exaone exaone-moe exaone4 "
     "falcon falcon-h1 flint gemma gemma2 gemma3 gemma4 glm4 gpt-oss gpt2 gptneox grok "
     "hunyuan-dense hunyuan_vl hy_v3 internlm2 jais jais2 k2-horizon kolibri1 laguna lfm2 lfm2moe "
     "lfm3 limite llada llada-moe maincoder maion-coder maple mellum mimo2 minicpm3 "
     "moshi muse-glimmer nanbeige nemotron nemotron_h nemotron_h_moe olmo olmo2 openelm orion "
     "paddleocr pangu-embedded phi2 phi3 plamo plamo2 plamo3 qwen2 qwen2moe qwen2vl qwen3 qwen35 "
     "qwen35moe qwen3moe qwen3next qwen3vl qwen3vlmoe qwen4exp ricursive rnd1 seed_oss "
     "smallthinker smollm3 spark2_5 stablelm starcoder starcoder2 talkie xverse zaya1 zonos3",
     kExpertWidth, kSharedWidth},
    {"dbrx granite granite_swa granitehybrid granitemoe hunyuan-moe jamba llama minicpm minimax-01 "
     "minimax-m2 mistral3 olmoe phimoe refact",
     kDenseWidth, kSharedWidth},
    {"afmoe bailingmoe deepseek deepseek2 deepseek32 dots1 dots3note glm-dsa glm4moe glm5-next "
     "hy_v4 kimi-k3 kimi-k31 kimi-linear llama4 minimax-m3 mistral-large4 mistral4 xing4_0",
     kExpertWidth, kExpertWidth},
};

/// The width that a key gives a layer, or zero.
std::uint64_t stated_width(const Value* key, std::size_t layer) {
  if (key == nullptr) return 0;
  const bool is_array = key->type() == ValueType::kArray;
  if (is_array && layer >= key->size()) return 0;
  const Value value = is_array ? (*key)[layer] : *key;
  const double width = value.is_integer() ? value.as<double>() : 0;
  return width > 0 && width < 0x1p30 ? static_cast<std::uint64_t>(width) : 0;
}

class WidthFinder {
 public:
  WidthFinder(const Metadata& metadata, std::span<const TensorSpec> tensors, std::uint64_t multiple)
      : metadata_(metadata), tensors_(tensors), multiple_(multiple) {
    for (std::size_t i = 0; i < tensors.size(); ++i) places_.emplace(tensors[i].name, i);
  }

  std::optional<std::vector<WidthGroup>> find(const WidthRow& row) const {
    const std::array<WidthKind, 3> key_of = {kDenseWidth, row.experts, row.shared};
    std::array<WidthGroup, 3> groups;
    for (std::size_t place = 0; place < tensors_.size(); ++place) {
      const std::optional<std::uint32_t> layer = layer_of(tensors_[place].name);
      for (const WidthKind kind : {kDenseWidth, kExpertWidth, kSharedWidth}) {
        if (!layer || tensors_[place].name != name_of(*layer, "down", kind, "weight")) continue;
        if (!add(groups[key_of[kind]], place, *layer, kind, key_of[kind])) return std::nullopt;
      }
    }
    std::vector<WidthGroup> wanting;
    for (WidthGroup& group : groups) {
      if (!group.what.empty()) wanting.push_back(std::move(group));
    }
    return wanting;
  }

 private:
  static std::string name_of(std::uint32_t layer, std::string_view matrix, WidthKind kind,
                             std::string_view end) {
    return fmt::format("blk.{}.ffn_{}{}.{}", layer, matrix, kWidthNames[kind].suffix, end);
  }

  std::uint64_t padded(std::uint64_t width) const {
    return (width + multiple_ - 1) / multiple_ * multiple_;
  }

  /// Returns whether the network is as the key says.
  bool add(WidthGroup& group, std::size_t down, std::uint32_t layer, WidthKind kind,
           WidthKind key_kind) const {
    const Shape& shape = tensors_[down].shape;
    const std::uint64_t width = shape.row_length();
    const std::uint64_t stated =
        stated_width(find_own_key(metadata_, kWidthNames[key_kind].key), layer);
    const bool may_be_multiple = kind == kSharedWidth && key_kind != kind;
    if (stated == 0 || shape.rank() < 2 || shape.elements() == 0 ||
        (may_be_multiple ? width % stated != 0 : width != stated)) {
      return false;
    }
    if (padded(stated) == stated) return true;
    FeedForward network{down, {}, width / stated * padded(stated)};
    for (const std::string_view matrix : {"gate", "up", "gate_up"}) {
      for (const std::string_view end : {"weight", "bias"}) {
        const auto found = places_.find(name_of(layer, matrix, kind, end));
        if (found == places_.end()) continue;
        const Shape& input = tensors_[found->second].shape;
        const std::size_t axis = shape.rank() - 2;
        if (input.rank() != shape.rank() - (end == "bias" ? 1 : 0) || input.elements() == 0 ||
            (axis > 0 && input[0] != shape[0]) || axis > 1 ||
            (input[axis] != width && input[axis] != 2 * width)) {
          return false;
        }
        network.inputs.push_back({found->second, axis, input[axis] / width});
      }
    }
    if (network.inputs.empty()) return false;
    if (group.what.empty()) {
      group.what =
          fmt::format("{} from {} to {}", kWidthNames[kind].what, width, network.padded_width);
      pad_key(group.padded_keys, key_kind);
    }
    // Some files state the width a second time, in a key that llama.cpp does not go by.
    if (kind != key_kind) {
      const std::uint64_t again =
          stated_width(find_own_key(metadata_, kWidthNames[kind].key), layer);
      if (again == stated) pad_key(group.padded_keys, kind);
      if (again == width && width != stated) {
        group.padded_keys.set(full_key(kind), static_cast<std::uint32_t>(network.padded_width));
      }
    }
    group.networks.push_back(std::move(network));
    return true;
  }

  std::string full_key(WidthKind kind) const {
    return fmt::format("{}.{}", architecture_of(metadata_), kWidthNames[kind].key);
  }

  void pad_key(Metadata& keys, WidthKind kind) const {
    const Value& value = metadata_.at(full_key(kind));
    const auto width = [&](std::size_t layer) {
      return static_cast<std::uint32_t>(padded(stated_width(&value, layer)));
    };
    if (value.type() != ValueType::kArray) return keys.set(full_key(kind), width(0));
    std::vector<std::uint32_t> widths(value.size());
    for (std::size_t layer = 0; layer < widths.size(); ++layer) widths[layer] = width(layer);
    keys.set(full_key(kind), Value::array(widths));
  }

  const Metadata& metadata_;
  std::span<const TensorSpec> tensors_;
  std::uint64_t multiple_;
  std::map<std::string_view, std::size_t, std::less<>> places_;
};

}  // namespace

std::optional<std::vector<WidthGroup>> width_groups(const Metadata& metadata,
                                                    std::span<const TensorSpec> tensors,
                                                    std::uint64_t multiple) {
  const auto falls_short = [&](const TensorSpec& tensor) {
    return role_of(tensor.name) == Role::kDown && tensor.name.ends_with(".weight") &&
           tensor.shape.row_length() % multiple != 0;
  };
  if (std::ranges::none_of(tensors, falls_short)) return std::vector<WidthGroup>{};
  const std::string architecture = architecture_of(metadata);
  for (const WidthRow& row : kWidthRows) {
    if (has_word(row.architectures, architecture))
      return WidthFinder(metadata, tensors, multiple).find(row);
  }
  return std::nullopt;
}

}  // namespace quantmill
