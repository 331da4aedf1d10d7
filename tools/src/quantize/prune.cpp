#include "quantize/prune.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/keys.h"
#include "model/layer_periods.h"
#include "quantmill/gguf/limits.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/source/transforms.h"
#include "quantmill/tools/text/values.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

// The ends of keys.
/// How many of the first layers are of some kind. "block_count" is all of them.
constexpr std::string_view kLeadingCounts =
    "block_count leading_dense_block_count decoder_block_count hash_layer_count";
/// How many of the last layers are.
constexpr std::string_view kTrailingCounts = "nextn_predict_layers attention.shared_kv_layers";
/// Arrays that have as many items as there are layers only by chance.
constexpr std::string_view kOtherArrays = "rope.dimension_sections classifier.output_labels";
/// Keys that make layers read or repeat others by their numbers.
constexpr std::string_view kLayerLinks =
    "attention.indexer.source_layers attention.indexer.candidate_source_layer "
    "attention.kv_source_layers attention.kv_source_map ple.layers loop.end hrm.layers_per_stack";

/// In Gemma 3n, which has no key for it: the layers that have a cache of their own.
constexpr std::uint64_t kGemma3nCachedLayers = 20;

Error pruning_refusal(std::string_view cause) {
  return {ErrorCode::kRefused, fmt::format("`prune_layers`: {}", cause)};
}

class Pruning {
 public:
  Pruning(std::set<std::uint64_t> dropped, std::uint64_t layers)
      : dropped_(std::move(dropped)), layers_(layers) {}

  /// How many of the layers before `layer` are left.
  std::uint64_t left_before(std::uint64_t layer) const {
    return layer - std::distance(dropped_.begin(), dropped_.lower_bound(layer));
  }

  /// Throws kRefused if a runner would treat a layer that is left otherwise than before.
  void check(const Metadata& metadata) const {
    for (const LayerPeriod& period : layer_periods(metadata)) check_period(period);
    const std::string_view implied = implied_by_depth(metadata, layers_, left_before(layers_));
    if (!implied.empty()) {
      throw pruning_refusal(fmt::format(
          "llama.cpp takes {} from the number of layers, and would get it wrong with {} for {}",
          implied, left_before(layers_), layers_));
    }
    any_word(kLayerLinks, [&](std::string_view key) {
      const Value* links = find_own_key(metadata, key);
      if (links == nullptr ||
          (links->type() == ValueType::kArray ? links->size() == 0 : own_count(metadata, key) == 0))
        return false;
      throw pruning_refusal(fmt::format("{} ties layers to each other by their numbers", key));
    });
    if (own_count(metadata, "num_loops") > 1 || architecture_of(metadata) == "limite") {
      throw pruning_refusal("this architecture ties layers to each other by their numbers");
    }
    check_shared_caches(metadata);
    for (const auto& [key, value] : metadata) {
      if (has_item_for_each(key, value, metadata)) check_array(key, value);
    }
  }

  /// Cuts the dropped layers out of a table that has a slice of `width` for each along `axis`.
  void cut_slices(PlannedTensor& tensor, std::size_t axis, std::uint64_t width) const {
    SourcePtr& values = tensor.source.values;
    if (values->shape().rank() != 2 || values->shape()[axis] != layers_ * width) {
      throw pruning_refusal(values->place() + " lacks a slice of equal size for each layer");
    }
    std::vector<SourcePtr> parts;
    for (std::uint64_t layer = 0; layer < layers_; ++layer) {
      if (!dropped_.contains(layer)) parts.push_back(slice(values, axis, layer * width, width));
    }
    values = concatenate(parts, axis);
    if (is_quantized(tensor.type)) tensor.type = values->type();  // F32, if blocks were cut.
  }

  void mend(Metadata& metadata) const {
    const std::string prefix = architecture_of(metadata) + ".";
    for (const auto& [key, value] : Metadata(metadata)) {
      const std::string_view end =
          key.starts_with(prefix) ? std::string_view(key).substr(prefix.size()) : "";
      if (has_item_for_each(key, value, metadata)) {
        metadata.set(key, left_of(value));
      } else if (value.is_integer() && has_word(kLeadingCounts, end)) {
        set_from_text(metadata, key, std::to_string(left_before(value.as<std::uint64_t>())));
      } else if (value.is_integer() && has_word(kTrailingCounts, end)) {
        const std::uint64_t first = layers_ - std::min(layers_, value.as<std::uint64_t>());
        set_from_text(metadata, key, std::to_string(left_before(layers_) - left_before(first)));
      }
    }
  }

 private:
  bool has_item_for_each(std::string_view key, const Value& value, const Metadata& metadata) const {
    // One architecture keeps its per-layer activation parameters outside its own keys.
    return (key.starts_with(architecture_of(metadata) + ".") || key.starts_with("xielu.")) &&
           value.type() == ValueType::kArray && value.size() == layers_ &&
           !has_word(kOtherArrays, key.substr(key.find('.') + 1));
  }

  /// llama.cpp aborts on a model that has lost all its layers of one kind, such as the recurrent.
  template <class Predicate>
  void check_both_kinds_stay(std::string_view what, const Predicate& is_special) const {
    std::set<bool> before;
    std::set<bool> after;
    for (std::uint64_t layer = 0; layer < layers_; ++layer) {
      before.insert(is_special(layer));
      if (!dropped_.contains(layer)) after.insert(is_special(layer));
    }
    if (before == after) return;
    throw pruning_refusal(
        fmt::format("{} sets two kinds of layer apart, and one kind would be gone", what));
  }

  /// An item of zero marks a kind of layer, and llama.cpp takes some sizes from the first layer.
  void check_array(std::string_view key, const Value& array) const {
    if (array.item_type() != ValueType::kBool && !array[0].is_integer()) return;
    const auto is_zero = [&](std::uint64_t layer) {
      const Value item = array[layer];
      return item.is_integer() ? item.as<double>() == 0 : !item.as<bool>();
    };
    check_both_kinds_stay(key, is_zero);
    std::uint64_t first = 0;
    while (dropped_.contains(first)) ++first;
    if (is_zero(0) != is_zero(first) && !key.ends_with("sliding_window_pattern")) {
      throw pruning_refusal(fmt::format("by {}, the first layer would be of another kind", key));
    }
  }

  void check_period(const LayerPeriod& period) const {
    std::uint64_t place = 0;
    for (std::uint64_t layer = 0; layer < layers_; ++layer) {
      if (dropped_.contains(layer) || period.picks(layer) == period.picks(place++)) continue;
      throw pruning_refusal(fmt::format(
          "one layer in {0} has {1}, by its number, which layer {2} would {3}; prune {0} layers in "
          "a row, or the last ones",
          period.length, period.what, layer, period.picks(layer) ? "lose" : "gain"));
    }
    check_both_kinds_stay(period.what, [&](std::uint64_t layer) { return period.picks(layer); });
  }

  /// The last layers may read the caches of the two before them.
  void check_shared_caches(const Metadata& metadata) const {
    const bool is_fixed = architecture_of(metadata) == "gemma3n";
    const std::uint64_t shared = own_count(metadata, "attention.shared_kv_layers").value_or(0);
    const std::uint64_t cached =
        is_fixed ? kGemma3nCachedLayers : layers_ - std::min(layers_, shared);
    const std::uint64_t first_needed = is_fixed || cached < 2 ? 0 : cached - 2;
    if (cached >= layers_ || left_before(layers_) == left_before(cached) ||
        left_before(cached) - left_before(first_needed) == cached - first_needed) {
      return;
    }
    throw pruning_refusal(fmt::format("later layers depend on the caches of layers {} to {}",
                                      first_needed, cached - 1));
  }

  Value left_of(const Value& array) const {
    std::vector<Value> items;
    for (std::size_t layer = 0; layer < array.size(); ++layer) {
      if (!dropped_.contains(layer)) items.push_back(array[layer]);
    }
    return Value::array(array.item_type(), items);
  }

  std::set<std::uint64_t> dropped_;
  std::uint64_t layers_;
};

}  // namespace

void prune_layers(std::span<const std::uint32_t> layers, std::vector<PlannedTensor>& tensors,
                  Metadata& metadata, std::vector<std::string>& warnings) {
  // Where there is a main stack of layers, towers such as "v.blk.N." are not meant. Without one,
  // as in "enc.blk.N." and "dec.blk.N.", all stacks are.
  const bool has_main_stack = std::ranges::any_of(
      tensors, [](const PlannedTensor& tensor) { return layer_of(tensor.name).has_value(); });
  const auto stack_length = [&](std::string_view name) {
    const std::size_t dot = has_main_stack ? std::string_view::npos : name.find(".blk.");
    return dot == std::string_view::npos ? 0 : dot + 1;
  };
  const auto layer_in = [&](std::string_view name) {
    return layer_of(name.substr(stack_length(name)));
  };

  const std::string count_key = architecture_of(metadata) + ".block_count";
  std::uint64_t count = metadata.get<std::uint32_t>(count_key).value_or(0);
  for (const PlannedTensor& tensor : tensors) {
    if (const auto layer = layer_in(tensor.name))
      count = std::max<std::uint64_t>(count, *layer + 1ULL);
  }
  std::set<std::uint64_t> dropped;
  for (const std::uint32_t layer : layers) {
    if (layer < count) {
      dropped.insert(layer);
    } else {
      warnings.push_back(
          fmt::format("there is no layer {} to prune; the model has {}", layer, count));
    }
  }
  if (dropped.empty()) return;
  if (count > limits::kTensors) {
    throw Error(ErrorCode::kLimit, fmt::format("a model of {} layers cannot be pruned", count));
  }
  if (dropped.size() == count) {
    throw Error(ErrorCode::kInvalidArgument, "`prune_layers` would leave no layer");
  }

  std::erase_if(tensors, [&](const PlannedTensor& tensor) {
    const auto layer = layer_in(tensor.name);
    return layer && dropped.contains(*layer);
  });
  const Pruning pruning(std::move(dropped), count);
  pruning.check(metadata);
  const std::uint64_t width = own_count(metadata, "embedding_length_per_layer_input").value_or(0);
  for (PlannedTensor& tensor : tensors) {
    if (width > 0 && tensor.name == "per_layer_token_embd.weight")
      pruning.cut_slices(tensor, 1, width);
    if (width > 0 && tensor.name == "per_layer_model_proj.weight")
      pruning.cut_slices(tensor, 0, width);
    const auto layer = layer_in(tensor.name);
    if (!layer) continue;
    const std::size_t digits = stack_length(tensor.name) + std::string_view("blk.").size();
    tensor.name.replace(digits, tensor.name.find('.', digits) - digits,
                        std::to_string(pruning.left_before(*layer)));
  }
  pruning.mend(metadata);
}

}  // namespace quantmill
