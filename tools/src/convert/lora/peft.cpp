#include "convert/lora/peft.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "convert/lora/low_rank.h"
#include "convert/lora/module_name.h"
#include "quantmill/tools/source/transforms.h"

namespace quantmill {
namespace {

constexpr std::string_view kPeftOutput = "lm_head.weight";

class PeftMerger {
 public:
  PeftMerger(Weights& weights, const PeftBase& base, const PeftAdapter& adapter)
      : weights_(weights), base_(base), adapter_(adapter), config_(adapter.config) {
    for (std::size_t i = 0; i < weights.tensors.size(); ++i) {
      places_.emplace(common_module_name(weights.tensors[i].name), i);
    }
    for (const char* name : {"embed_tokens.weight", "wte.weight", "embed_in.weight"}) {
      if (places_.contains(name)) embedding_ = name;
    }
    tied_ = !embedding_.empty() && !weights.untied &&
            (base.is_tied || !places_.contains(std::string(kPeftOutput)));
  }

  void replace_saved() {
    for (const auto& [name, tensor] : adapter_.saved) {
      if (is_tied(name) && config_.has_own_copy(name.substr(0, name.rfind('.')))) untie();
    }
    for (const auto& [name, tensor] : adapter_.saved) replace(name, tensor);
  }

  void merge_products() {
    std::vector<std::string> names;
    for (const auto& [name, module] : adapter_.modules) names.push_back(target_of(name, module));
    const std::vector<PeftConfig::Scaling> scalings = config_.scalings(names);
    std::vector<ExpertStack> stacks;
    std::size_t i = 0;
    for (const auto& [name, module] : adapter_.modules) {
      const std::string& target = names[i];
      const PeftConfig::Scaling scaling{scalings[i].rank, scalings[i].factor * adapter_.scale};
      ++i;
      if (is_stack_name(target)) {
        stacks.push_back(expert_stack(target, module, scaling));
      } else {
        merge_module(name, module, scaling);
      }
    }
    merge_stacks(stacks);
  }

 private:
  /// The adapter of one parameter that holds all experts, as [experts, rows, columns].
  struct ExpertStack {
    std::string name;
    SourcePtr a;  ///< [experts, rank, size]
    SourcePtr b;  ///< [experts, size, rank]
    double factor;
  };

  static bool is_stack_name(std::string_view name) noexcept {
    return name.ends_with(".experts.gate_up_proj") || name.ends_with(".experts.down_proj");
  }

  SourceTensor* find(const std::string& name) {
    const auto found = places_.find(common_module_name(name));
    return found == places_.end() ? nullptr : &weights_.tensors[found->second];
  }

  Error unplaced_error(const TensorSource& tensor) const {
    return {ErrorCode::kNotFound,
            fmt::format("{} finds no weight in the model; {}", tensor.place(), base_.advice)};
  }

  bool is_tied(const std::string& name) const {
    const std::string common = common_module_name(name);
    return tied_ && (common == embedding_ || common == kPeftOutput);
  }

  void untie() {
    tied_ = false;
    weights_.untied = true;
    if (!places_.emplace(kPeftOutput, weights_.tensors.size()).second) return;
    SourceTensor output = *find(embedding_);
    output.name = embedding_ == "embed_in.weight" ? "embed_out.weight" : kPeftOutput;
    weights_.tensors.push_back(std::move(output));
  }

  /// Replaces the values of a tensor, and of one that is tied to it, by change(values).
  template <class Change>
  void update(const std::string& name, const TensorSource& cause, const Change& change) {
    std::vector<SourceTensor*> tensors{find(name)};
    if (is_tied(name)) tensors = {find(embedding_), find(std::string(kPeftOutput))};
    if (tensors.front() == nullptr) throw unplaced_error(cause);
    for (SourceTensor* tensor : tensors) {
      if (tensor != nullptr) set_merged_values(*tensor, change(*tensor));
    }
  }

  void replace(const std::string& name, const SourcePtr& saved) {
    update(name, *saved, [&](SourceTensor& tensor) {
      if (saved->shape() != tensor.shape()) {
        throw Error(
            ErrorCode::kBadShape,
            fmt::format("{} is {}, but the model's is {}; if the vocabulary was resized, "
                        "merge the adapter in PEFT",
                        saved->place(), saved->shape().to_string(), tensor.shape().to_string()));
      }
      tensor.stored_type = tensor.kept_type = saved->type();
      return saved;
    });
  }

  /// The name that patterns are matched with: the module's, or that of a parameter in it. PEFT
  /// wraps the experts once for each of their parameters, the last one outermost.
  std::string target_of(std::string name, const PeftModule& module) const {
    std::size_t depth = 0;
    for (; name.ends_with(kPeftWrapped); ++depth) name.resize(name.size() - kPeftWrapped.size());
    for (const char* parameter : {".down_proj", ".gate_up_proj", ".weight"}) {
      if (config_.targets_parameter(name + parameter) && depth-- == 0) return name + parameter;
    }
    if (depth > 0) throw unplaced_error(*module.a);
    return name;
  }

  static void check_rank(const PeftModule& module, std::uint64_t rank, bool is_stack) {
    const std::uint64_t rows = module.a->shape()[0];
    if (rows == module.b->shape()[1] && (is_stack ? rows % rank == 0 : rows == rank)) return;
    throw Error(ErrorCode::kBadShape,
                fmt::format("{} is {} and its B is {}, but the config gives them the rank {}",
                            module.a->place(), module.a->shape().to_string(),
                            module.b->shape().to_string(), rank));
  }

  void merge_module(const std::string& name, const PeftModule& module,
                    const PeftConfig::Scaling& scaling) {
    check_rank(module, scaling.rank, false);
    if (config_.uses_dora() != (module.magnitudes != nullptr)) {
      throw Error(
          ErrorCode::kMalformed,
          module.a->place() + " must have a magnitude vector if, and only if, \"use_dora\" is set");
    }
    const std::string weight = name + ".weight";
    if (is_tied(weight) && !note_tied_update(module)) return;
    const bool turned = module.is_embedding || (base_.is_gpt2 && name.find(".c_") != name.npos);
    update(weight, *module.a, [&](const SourceTensor& tensor) {
      const SourcePtr sum = plus_product(tensor.values, module.b, module.a, scaling.factor, turned);
      return module.magnitudes ? with_magnitudes(sum, module.magnitudes, !turned) : sum;
    });
    if (!module.bias) return;
    update(name + ".bias", *module.bias, [&](const SourceTensor& tensor) {
      const auto as_row = [](const SourcePtr& values) {
        return reshape(values, {1, values->shape().elements()});
      };
      const SourcePtr one = stored({"1", Tensor::from_values({1, 1}, std::array{1.0F})});
      return reshape(plus_low_rank(as_row(tensor.values), one, as_row(module.bias), scaling.factor),
                     tensor.shape());
    });
  }

  /// Returns whether to merge it. Where PEFT keeps the tie, it saves one adapter for both sides.
  bool note_tied_update(const PeftModule& module) {
    if (config_.keeps_ties()) return !std::exchange(tied_updated_, true);
    weights_.warnings.push_back(tied_merge_warning(*module.a));
    return true;
  }

  static SourcePtr plus_product(const SourcePtr& base, const SourcePtr& b, const SourcePtr& a,
                                double factor, bool turned) {
    return turned ? plus_low_rank(base, transpose(a), transpose(b), factor)
                  : plus_low_rank(base, b, a, factor);
  }

  /// A is [experts x rank, size], and B is [size, rank x experts].
  static ExpertStack expert_stack(const std::string& name, const PeftModule& module,
                                  const PeftConfig::Scaling& scaling) {
    check_rank(module, scaling.rank, true);
    if (const SourcePtr& extra = module.bias ? module.bias : module.magnitudes) {
      throw Error(ErrorCode::kUnsupported, extra->place() + " cannot be merged into experts");
    }
    const std::uint64_t experts = module.a->shape()[0] / scaling.rank;
    const std::uint64_t size = module.b->shape()[0];
    return {name, reshape(module.a, {experts, scaling.rank, module.a->shape()[1]}),
            reshape(transpose(reshape(module.b, {size * scaling.rank, experts})),
                    {experts, size, scaling.rank}),
            scaling.factor};
  }

  /// The names of the model's tensors for one expert of a stack, if it has each expert apart.
  static std::vector<std::string> expert_names(const ExpertStack& stack, std::uint64_t expert) {
    const std::string prefix =
        fmt::format("{}{}.", stack.name.substr(0, stack.name.rfind('.') + 1), expert);
    if (stack.name.ends_with("down_proj")) return {prefix + "down_proj.weight"};
    return {prefix + "gate_proj.weight", prefix + "up_proj.weight"};
  }

  /// Whether A faces the rows of the model's matrices, which differs between releases of PEFT.
  /// Empty for square matrices.
  std::optional<bool> is_turned(const ExpertStack& stack) {
    const SourceTensor* tensor = find(stack.name);
    if (tensor == nullptr) tensor = find(expert_names(stack, 0).front());
    if (tensor == nullptr) throw unplaced_error(*stack.a);
    if (base_.is_gpt_oss) return tensor->stored_type != DType::MXFP4;
    if (stack.a->shape()[2] == stack.b->shape()[1]) return std::nullopt;
    return stack.a->shape()[2] != tensor->shape().row_length();
  }

  void merge_stacks(std::span<const ExpertStack> stacks) {
    std::optional<bool> usual;
    for (const ExpertStack& stack : stacks) {
      if (!usual) usual = is_turned(stack);
    }
    for (const ExpertStack& stack : stacks) {
      if (!usual) {
        throw Error(ErrorCode::kUnsupported,
                    stack.a->place() +
                        " is for square experts, which releases of PEFT read in "
                        "different ways; merge the adapter in PEFT");
      }
      const bool turned = is_turned(stack).value_or(*usual);
      if (find(stack.name) == nullptr) {
        merge_experts_apart(stack, turned);
        continue;
      }
      update(stack.name, *stack.a, [&](const SourceTensor& tensor) {
        return plus_product(tensor.values, stack.b, stack.a, stack.factor, turned);
      });
    }
  }

  void merge_experts_apart(const ExpertStack& stack, bool turned) {
    const SourcePtr left = turned ? transpose(stack.a) : stack.b;
    const SourcePtr right = turned ? transpose(stack.b) : stack.a;
    const std::uint64_t experts = left->shape()[0];
    const std::uint64_t rows = left->shape()[1];
    for (std::uint64_t expert = 0; expert < experts; ++expert) {
      const std::vector<std::string> names = expert_names(stack, expert);
      if (rows % names.size() != 0 || find(expert_names(stack, experts).front()) != nullptr) {
        throw unplaced_error(*stack.a);
      }
      const std::uint64_t share = rows / names.size();
      for (std::size_t i = 0; i < names.size(); ++i) {
        update(names[i], *stack.a, [&](const SourceTensor& tensor) {
          return plus_low_rank(tensor.values, slice(slice(left, 0, expert, 1), 1, i * share, share),
                               slice(right, 0, expert, 1), stack.factor);
        });
      }
    }
  }

  Weights& weights_;
  const PeftBase& base_;
  const PeftAdapter& adapter_;
  const PeftConfig& config_;
  std::unordered_map<std::string, std::size_t> places_;  ///< By common name.
  std::string embedding_;
  bool tied_ = false;
  bool tied_updated_ = false;
};

}  // namespace

void merge_peft(Weights& weights, const PeftBase& base, std::span<const PeftAdapter> adapters) {
  // PEFT saves the base's own embedding with its adapter, which must not undo an earlier one.
  for (const PeftAdapter& adapter : adapters) PeftMerger(weights, base, adapter).replace_saved();
  for (const PeftAdapter& adapter : adapters) {
    PeftMerger(weights, base, adapter).merge_products();
    weights.inputs.insert(weights.inputs.end(), adapter.inputs.begin(), adapter.inputs.end());
  }
}

}  // namespace quantmill
