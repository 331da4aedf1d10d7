#include "quantize/prune.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/keys.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/text/values.h"

namespace quantmill {
namespace {

// The ends of keys.
/// How many of the first layers are of some kind. "block_count" is all of them.
constexpr std::string_view kLeadingCounts[] = {"block_count", "leading_dense_block_count",
                                               "decoder_block_count"};
/// How many of the last layers are.
constexpr std::string_view kTrailingCounts[] = {"nextn_predict_layers",
                                                "attention.shared_kv_layers"};
/// Every how many layers one is. No number describes what pruning makes of that.
constexpr std::string_view kLayerPeriods[] = {"attention.sliding_window_pattern",
                                              "full_attention_interval",
                                              "interleave_moe_layer_step", "moe_every_n_layers"};
/// Arrays that have as many items as there are layers only by chance.
constexpr std::string_view kOtherArrays[] = {"rope.dimension_sections", "classifier.output_labels"};

bool is_among(std::span<const std::string_view> keys, std::string_view key) {
  return std::ranges::count(keys, key) > 0;
}

class Pruning {
 public:
  Pruning(std::set<std::uint64_t> dropped, std::uint64_t layers)
      : dropped_(std::move(dropped)), layers_(layers) {}

  /// How many of the layers before `layer` are left.
  std::uint64_t left_before(std::uint64_t layer) const {
    return layer - std::distance(dropped_.begin(), dropped_.lower_bound(layer));
  }

  void mend(Metadata& metadata, std::vector<std::string>& warnings) const {
    const std::string prefix = architecture_of(metadata) + ".";
    for (const auto& [key, value] : Metadata(metadata)) {
      // One architecture keeps its per-layer activation parameters outside its own keys.
      if (!key.starts_with(prefix) && !key.starts_with("xielu.")) continue;
      const std::string_view end = std::string_view(key).substr(key.find('.') + 1);
      if (value.type() == ValueType::kArray) {
        if (value.size() == layers_ && !is_among(kOtherArrays, end))
          metadata.set(key, left_of(value));
      } else if (value.is_integer() && is_among(kLeadingCounts, end)) {
        set_from_text(metadata, key, std::to_string(left_before(value.as<std::uint64_t>())));
      } else if (value.is_integer() && is_among(kTrailingCounts, end)) {
        const std::uint64_t first = layers_ - std::min(layers_, value.as<std::uint64_t>());
        set_from_text(metadata, key, std::to_string(left_before(layers_) - left_before(first)));
      } else if (is_among(kLayerPeriods, end) && *dropped_.begin() < left_before(layers_)) {
        warnings.push_back(key +
                           " picks layers by their number, which pruning changes; prune whole "
                           "periods of it");
      }
    }
  }

 private:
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
  if (dropped.size() == count) {
    throw Error(ErrorCode::kInvalidArgument, "--prune-layers would leave no layer");
  }

  std::erase_if(tensors, [&](const PlannedTensor& tensor) {
    const auto layer = layer_in(tensor.name);
    return layer && dropped.contains(*layer);
  });
  const Pruning pruning(std::move(dropped), count);
  for (PlannedTensor& tensor : tensors) {
    const auto layer = layer_in(tensor.name);
    if (!layer) continue;
    const std::size_t digits = stack_length(tensor.name) + std::string_view("blk.").size();
    tensor.name.replace(digits, tensor.name.find('.', digits) - digits,
                        std::to_string(pruning.left_before(*layer)));
  }
  pruning.mend(metadata, warnings);
}

}  // namespace quantmill
