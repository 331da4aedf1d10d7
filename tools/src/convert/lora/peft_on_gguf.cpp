#include "convert/lora/peft_on_gguf.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>

#include "convert/families/families.h"
#include "convert/lora/low_rank.h"
#include "convert/lora/module_name.h"
#include "convert/lora/peft.h"
#include "model/keys.h"
#include "model/sibling_scale.h"
#include "quantmill/tools/source/transforms.h"

namespace quantmill {
namespace {

/// The last formula that a family gives a setting.
std::string_view family_setting(const family::Family& family, std::string_view name) {
  std::string_view formula;
  for (const family::Part& part : family.parts) {
    for (const family::Setting& setting : part.settings) {
      if (setting.name == name) formula = setting.formula;
    }
  }
  return formula;
}

/// A GGUF model's tensors as its folder had them, and the way back.
class FolderView {
 public:
  explicit FolderView(Source& source)
      : source_(source), architecture_(architecture_of(source.metadata)) {
    for (SourceTensor& tensor : source.tensors) tensors_.emplace(tensor.name, &tensor);
    const std::uint64_t layers = std::min<std::uint64_t>(count_of("block_count"), tensors_.size());
    for (const family::Family& family : family::all_families()) {
      if (family.architecture != architecture_) continue;
      for (const family::Part& part : family.parts) {
        for (const family::Rule& rule : part.model) add_rule(family, rule, "", "");
        for (std::uint64_t layer = 0; layer < layers; ++layer) {
          const std::string from = fmt::format("{}{}.{}", family.names.layers, layer, part.module);
          const std::string to = fmt::format("blk.{}.", layer);
          for (const family::Rule& rule : part.layer) add_rule(family, rule, from, to);
        }
      }
    }
  }

  void merge(std::span<const PeftAdapter> adapters) {
    const std::vector<SourceTensor> before = weights_.tensors;
    merge_peft(weights_,
               {.is_gpt2 = architecture_ == "gpt2",
                .advice = "if the adapter is for this model, merge it into the model's "
                          "Transformers folder, since conversion may have rearranged that weight"},
               adapters);
    std::set<const SourceTensor*> changed;
    for (const Way& way : ways_) {
      std::vector<SourcePtr> parts;
      bool differs = false;
      for (std::size_t i = way.first; i < way.first + way.count; ++i) {
        parts.push_back(weights_.tensors[i].values);
        differs = differs || parts.back() != before[i].values;
      }
      if (!differs) continue;
      if (!changed.insert(way.tensor).second) {
        throw Error(ErrorCode::kMalformed,
                    fmt::format("an adapter changes \"{}\" under two names", way.tensor->name));
      }
      if (way.count == 1) way.tensor->stored_type = weights_.tensors[way.first].stored_type;
      set_merged_values(*way.tensor, way.back(parts));
    }
    if (weights_.tensors.size() > before.size()) add_output(weights_.tensors.back());
    std::ranges::move(weights_.inputs, std::back_inserter(source_.inputs));
    std::ranges::move(weights_.warnings, std::back_inserter(source_.warnings));
  }

 private:
  using Parts = std::span<const SourcePtr>;

  /// How a run of the weights makes a tensor of the model.
  struct Way {
    SourceTensor* tensor;
    std::size_t first;
    std::size_t count;
    std::function<SourcePtr(Parts)> back;
  };

  std::uint64_t count_of(std::string_view key) const {
    return source_.metadata.get<std::uint32_t>(fmt::format("{}.{}", architecture_, key))
        .value_or(0);
  }

  void add_rule(const family::Family& family, const family::Rule& rule, const std::string& from,
                const std::string& to) {
    const std::string name = from + std::string(rule.from);
    const std::string target = to + std::string(rule.to);
    const bool interleaves = rule.steps.starts_with("regroup(0, Halves,");
    const bool is_plain =
        rule.steps.empty() || (interleaves && family_setting(family, "Halves") == "1") ||
        (rule.steps == "add(NormOffset)" && family_setting(family, "NormOffset") == "0");
    // Its experts are packed or turned in the folder, which the GGUF file does not tell.
    if (architecture_ == "gpt-oss" && target.find("_exps.") != std::string::npos) return;
    const bool turned = rule.steps == "transpose()";
    if (!is_plain && !interleaves && !turned) return;
    std::uint64_t heads = 0;
    if (!is_plain && interleaves) {
      if (rule.steps.ends_with("KvHeads)")) heads = count_of("attention.head_count_kv");
      if (heads == 0) heads = count_of("attention.head_count");
      if (heads == 0) return;
    }
    add_tensor(name, target, heads, turned);
    if (!name.ends_with(".weight") || !target.ends_with(".weight")) return;
    const auto bias_of = [](const std::string& weight) {
      return weight.substr(0, weight.rfind('.')) + ".bias";
    };
    add_tensor(bias_of(name), bias_of(target), heads, false);
  }

  /// With `heads`, the halves of each head's rows are interleaved in GGUF.
  void add_tensor(const std::string& name, const std::string& target, std::uint64_t heads,
                  bool turned) {
    const auto found = tensors_.find(target);
    if (found == tensors_.end() || found->second->shape().rank() == 0) return;
    SourceTensor& tensor = *found->second;
    if (owns_sibling_scale(tensor.stored_type) &&
        tensors_.contains(sibling_scale_name(target).value_or(""))) {
      return;
    }
    if (!names_.insert(common_module_name(name)).second) return;
    const Shape shape = tensor.shape();
    const auto add = [&](std::string own_name, SourcePtr values) {
      weights_.tensors.emplace_back(std::move(own_name), std::move(values)).stored_type =
          tensor.stored_type;
    };
    Way way{&tensor, weights_.tensors.size(), 1, [](Parts parts) { return parts.front(); }};
    if (const std::size_t number = name.find('#'); number != std::string::npos) {
      constexpr std::uint64_t kMostExperts = 4096;
      if (shape.rank() != 3 || shape[0] > kMostExperts) return;
      for (std::uint64_t expert = 0; expert < shape[0]; ++expert) {
        add(std::string(name).replace(number, 1, std::to_string(expert)),
            reshape(slice(tensor.values, 0, expert, 1), {shape[1], shape[2]}));
      }
      way.count = shape[0];
      way.back = stack;
    } else if (heads > 0) {
      const std::uint64_t half = shape[0] / heads / 2;
      add(name, regroup(tensor.values, 0, half, 2, heads));
      way.back = [=](Parts parts) { return regroup(parts.front(), 0, 2, half, heads); };
    } else if (turned) {
      add(name, transpose(tensor.values));
      way.back = [](Parts parts) { return transpose(parts.front()); };
    } else {
      add(name, tensor.values);
    }
    ways_.push_back(std::move(way));
  }

  void add_output(SourceTensor output) {
    if (architecture_ == "gemma2" || tensors_.contains("output.weight")) {
      throw Error(
          ErrorCode::kUnsupported,
          fmt::format("an adapter gives the model an output of its own, which this {} model "
                      "cannot take",
                      architecture_));
    }
    output.name = "output.weight";
    source_.tensors.push_back(std::move(output));
  }

  Source& source_;
  std::string architecture_;
  std::unordered_map<std::string, SourceTensor*> tensors_;
  std::set<std::string> names_;
  Weights weights_;
  std::vector<Way> ways_;
};

}  // namespace

void merge_peft_into_gguf(Source& source, std::span<const PeftAdapter> adapters) {
  if (!adapters.empty()) FolderView(source).merge(adapters);
}

}  // namespace quantmill
