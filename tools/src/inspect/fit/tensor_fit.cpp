#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "inspect/fit/fit.h"
#include "inspect/fit/needs.h"
#include "model/keys.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/model/roles.h"
#include "text/name_list.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// The tensors of a layer, or those outside the layers, by the names that the tables use.
using TensorsByName = std::map<std::string_view, const NamedTensor*>;

/// A length, and how the metadata gives it.
struct StatedLength {
  std::uint64_t length = 0;
  std::string origin;
};

class TensorFit {
 public:
  TensorFit(const Model& model, Needs needs, std::vector<std::string>& errors)
      : metadata_(model.metadata()),
        architecture_(architecture_of(metadata_)),
        needs_(std::move(needs)),
        errors_(errors) {
    for (const NamedTensor& tensor : model.tensors()) {
      std::string_view name = tensor.name();
      const std::optional<std::uint32_t> layer = layer_of(name);
      if (layer) name.remove_prefix(name.find('.', sizeof "blk") + 1);
      if (name.ends_with(".weight")) name.remove_suffix(sizeof ".weight" - 1);
      (layer ? layers_[*layer] : outside_).emplace(name, &tensor);
    }
  }

  void check() {
    if (!check_required_keys()) return;
    check_layer_count();
    check_lists_by_layer();
    check_expert_counts();
    // llama.cpp leaves out the layers that predict further tokens, unless it is asked to use them.
    layers_.erase(layers_.lower_bound(main_layers()), layers_.end());
    check_presence();
    check_lengths();
  }

 private:
  std::string key(std::string_view end) const { return fmt::format("{}.{}", architecture_, end); }
  std::uint32_t count(std::string_view end) const { return own_count(metadata_, end).value_or(0); }

  std::uint32_t main_layers() const {
    return count("block_count") - std::min(count("block_count"), count("nextn_predict_layers"));
  }

  /// Returns whether the rest can be checked.
  bool check_required_keys() {
    NameList lacking;
    for (const std::string& name :
         {key("block_count"), key("embedding_length"), std::string("tokenizer.ggml.model")}) {
      if (!metadata_.contains(name)) lacking.add(name);
    }
    if (lacking.size() > 1) return false;  // It does not claim to be a whole model.
    if (!metadata_.contains(key("context_length"))) lacking.add(key("context_length"));
    if (lacking.size() > 0)
      errors_.push_back(fmt::format("keys that llama.cpp needs are missing: {}", lacking.text()));
    return own_count(metadata_, "block_count").has_value();
  }

  void check_layer_count() {
    const std::uint32_t stated = count("block_count");
    const std::uint64_t end = layers_.empty() ? 0 : layers_.rbegin()->first + std::uint64_t{1};
    const auto say = [&](const std::string& fact) {
      errors_.push_back(fmt::format("{} is {}, but {}", key("block_count"), stated, fact));
    };
    if (end > stated) return say(fmt::format("there are tensors of {} layers", end));
    // The layers that predict further tokens may be a file of their own.
    if (!layers_.empty() && layers_.begin()->first >= main_layers()) return;
    if (end < main_layers()) return say(fmt::format("there are tensors of only {} layers", end));
    if (architecture_ == "deci") return;  // Some of its layers do nothing.
    std::uint32_t layer = 0;
    while (layer < main_layers() && layers_.contains(layer)) ++layer;
    if (layer < main_layers()) say(fmt::format("no tensor is of layer {}", layer));
  }

  void check_lists_by_layer() {
    for (const std::string_view end : {"feed_forward_length", "attention.head_count",
                                       "attention.head_count_kv", "expert_used_count"}) {
      const Value* list = find_own_key(metadata_, end);
      if (list == nullptr || list->type() != ValueType::kArray ||
          list->size() == count("block_count")) {
        continue;
      }
      errors_.push_back(fmt::format("{} has {} items, but {} is {}", key(end), list->size(),
                                    key("block_count"), count("block_count")));
    }
  }

  void check_expert_counts() {
    // In these two, llama.cpp takes a single expert for none.
    if (has_word("hunyuan-dense hunyuan_vl", architecture_)) return;
    const Value* used = find_own_key(metadata_, "expert_used_count");
    if (used != nullptr && used->type() == ValueType::kArray) return;
    if (count("expert_used_count") <= count("expert_count") &&
        (count("expert_used_count") > 0 || count("expert_count") == 0)) {
      return;
    }
    errors_.push_back(fmt::format("{} is {}, but {} is {}", key("expert_used_count"),
                                  count("expert_used_count"), key("expert_count"),
                                  count("expert_count")));
  }

  /// The names that the layer lacks of a rule's.
  void add_lacking(const TensorsByName& layer, const Companions& rule,
                   std::set<std::string_view>& lacking) {
    for (std::string_view need : words_of(rule.needs)) {
      if (need.starts_with('?')) {
        need.remove_prefix(1);
        if (!some_layer_has(rule.tensor, need)) continue;
      }
      const std::string_view usual = need.substr(0, need.find('|'));
      std::string choices(need);
      std::ranges::replace(choices, '|', ' ');
      const auto is_settled = [&](std::string_view name) {
        return layer.contains(name) || lacking.contains(name);
      };
      if (!any_word(choices, is_settled)) lacking.insert(usual);
    }
  }

  bool some_layer_has(std::string_view one, std::string_view other) {
    const auto [known, is_new] = pairs_.try_emplace({one, other});
    if (is_new) {
      known->second = std::ranges::any_of(layers_, [&](const auto& layer) {
        return layer.second.contains(one) && layer.second.contains(other);
      });
    }
    return known->second;
  }

  void check_presence() {
    NameList missing;
    const auto add = [&](const std::string& prefix, std::string_view name) {
      const bool is_whole = name.ends_with(".bias") || has_word("ssm_a ssm_d", name);
      missing.add(fmt::format("{}{}{}", prefix, name, is_whole ? "" : ".weight"));
    };
    for (const std::string& name : needs_.once) {
      if (!layers_.empty() && !outside_.contains(name)) add("", name);
    }
    for (const auto& [number, layer] : layers_) {
      std::set<std::string_view> lacking;
      for (const std::string& name : needs_.in_each_layer) {
        if (!layer.contains(name)) lacking.insert(name);
      }
      for (const Companions& rule : needs_.companions) {
        if (layer.contains(rule.tensor)) add_lacking(layer, rule, lacking);
      }
      for (const std::string_view name : lacking) add(fmt::format("blk.{}.", number), name);
    }
    if (missing.size() == 0) return;
    errors_.push_back(
        fmt::format("tensors that {} needs are missing: {}", architecture_, missing.text()));
  }

  /// A key's value for a layer.
  std::optional<StatedLength> stated(std::string_view end, std::uint32_t layer) const {
    const Value* value = find_own_key(metadata_, end);
    if (value == nullptr) return std::nullopt;
    const bool is_list = value->type() == ValueType::kArray;
    if (is_list && layer >= value->size()) return std::nullopt;
    const Value number = is_list ? (*value)[layer] : *value;
    if (!number.is_integer()) return std::nullopt;
    const auto length =
        static_cast<std::uint64_t>(std::clamp<double>(number.as<double>(), 0, INT32_MAX));
    return StatedLength{length, fmt::format("{} is {}", key(end), length)};
  }

  /// Some heads, times the length of a key or a value.
  std::optional<StatedLength> heads(bool of_keys, std::string_view part,
                                    std::uint32_t layer) const {
    const std::string end = fmt::format("attention.{}_length", part);
    // Which layers have the window's length depends on more than this checks.
    if (own_count(metadata_, end + "_swa").value_or(count(end)) != count(end)) return std::nullopt;
    std::optional<StatedLength> number = stated("attention.head_count", layer);
    if (const auto fewer = stated("attention.head_count_kv", layer); fewer && of_keys)
      number = fewer;
    const std::uint32_t first_heads = count("attention.head_count");
    if (!number || first_heads == 0) return std::nullopt;
    const std::uint64_t each =
        own_count(metadata_, end).value_or(count("embedding_length") / first_heads);
    return StatedLength{number->length * each,
                        fmt::format("{}, with {} values for each head", number->origin, each)};
  }

  std::optional<StatedLength> length_of(Extent extent, std::uint32_t layer) const {
    switch (extent) {
      case Extent::kVocabulary: {
        const std::optional<std::uint64_t> size = vocabulary_size(metadata_);
        if (!size) return std::nullopt;
        return StatedLength{*size, fmt::format("the vocabulary has {} tokens", *size)};
      }
      case Extent::kEmbedding:
        return stated("embedding_length", layer);
      case Extent::kFeedForward:
        return stated("feed_forward_length", layer);
      case Extent::kExperts:
        return stated("expert_count", layer);
      case Extent::kQueries:
        return heads(false, "key", layer);
      case Extent::kKeys:
        return heads(true, "key", layer);
      case Extent::kValues:
        return heads(true, "value", layer);
      case Extent::kAttended:
        return heads(false, "value", layer);
      case Extent::kFused:
        break;
    }
    const auto queries = length_of(Extent::kQueries, layer);
    const auto keys = length_of(Extent::kKeys, layer);
    const auto values = length_of(Extent::kValues, layer);
    if (!queries || !keys || !values) return std::nullopt;
    const std::uint64_t sum = queries->length + keys->length + values->length;
    return StatedLength{sum, fmt::format("the keys on heads call for {} rows", sum)};
  }

  void check_lengths() {
    struct Misfits {
      const NamedTensor* first;
      std::size_t others = 0;
    };
    std::map<std::string, Misfits> by_origin;
    const auto check_all = [&](const TensorsByName& tensors, std::uint32_t layer) {
      for (const Axis& rule : needs_.axes) {
        const std::uint64_t times = has_word(rule.doubled_in, architecture_) ? 2 : 1;
        for (const std::string_view name : words_of(rule.tensors)) {
          const auto found = tensors.find(name);
          if (found == tensors.end()) continue;
          const Shape& shape = found->second->shape();
          const std::uint64_t actual =
              rule.axis < shape.rank() ? shape[shape.rank() - 1 - rule.axis] : 1;
          const std::optional<StatedLength> own = length_of(rule.extent, layer);
          if (!own || own->length * times == actual) continue;
          // Many architectures go by the first layer's value, even where each has its own.
          if (length_of(rule.extent, 0).value_or(*own).length * times == actual) continue;
          const auto [misfits, is_new] = by_origin.try_emplace(own->origin, Misfits{found->second});
          if (!is_new) ++misfits->second.others;
        }
      }
    };
    check_all(outside_, 0);
    for (const auto& [number, layer] : layers_) check_all(layer, number);
    for (const auto& [origin, misfits] : by_origin) {
      errors_.push_back(fmt::format(
          "{}, but tensor \"{}\" has the shape {}{}", origin, printable(misfits.first->name()),
          misfits.first->shape().to_string(),
          misfits.others > 0 ? fmt::format(", and {} more disagree", misfits.others) : ""));
    }
  }

  const Metadata& metadata_;
  std::string architecture_;
  Needs needs_;
  std::vector<std::string>& errors_;
  TensorsByName outside_;
  std::map<std::uint32_t, TensorsByName> layers_;
  std::map<std::pair<std::string_view, std::string_view>, bool> pairs_;
};

}  // namespace

void check_tensor_fit(const Model& model, Verification& result) {
  // A vocabulary alone is a file that llama.cpp's tokenizer loads.
  if (model.tensors().empty() || kind_of(model.metadata()) != "model") return;
  if (std::optional<Needs> needs = needs_of(architecture_of(model.metadata())))
    TensorFit(model, std::move(*needs), result.errors).check();
}

}  // namespace quantmill
