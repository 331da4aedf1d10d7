#include "quantmill/tools/quantize.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "plan/fold_scales.h"
#include "plan/gguf_output.h"
#include "quantize/output_keys.h"
#include "quantize/prune.h"
#include "quantize/size_target.h"
#include "quantize/sizing/padded_forms.h"
#include "quantize/type_menus.h"
#include "quantize/types/settle_types.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

bool converts_nothing(const Preset* preset) { return preset != nullptr && !preset->base; }

bool quantizes(const Preset* preset) {
  return preset == nullptr || (preset->base && is_quantized(*preset->base));
}

void sort_as_in_source(std::vector<PlannedTensor>& tensors) {
  std::ranges::stable_sort(tensors, {}, [](const PlannedTensor& tensor) {
    return std::pair(tensor.source.shard, tensor.source.offset);
  });
}

/// A checkpoint that was published in MXFP4 or NVFP4 has no better original. Where the preset would
/// spend as many bits or more on those blocks, they stay.
void keep_published_blocks(std::vector<Candidate>& candidates,
                           const std::vector<Candidate>& asked) {
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    std::optional<TypeChoice>& choice = candidates[i].choice;
    const DType own = candidates[i].tensor.source.values->type();
    if (choice && !asked[i].choice && is_quantized(own) && is_quantized(choice->type) &&
        bits_per_value(choice->type) >= bits_per_value(own)) {
      choice = {own, "as published, which loses nothing"};
    }
  }
}

std::string in_words(const Budget& budget) {
  if (budget.bytes > 0) return exact_size(budget.bytes);
  if (budget.memory_bytes == 0) return fmt::format("{} bits per weight", budget.bits_per_weight);
  return fmt::format("{} of memory for {} tokens in {}", exact_size(budget.memory_bytes),
                     budget.context.ctx, type_name(budget.context.cache_type));
}

MemoryEstimate memory_of(const Output& output, const ContextOptions& context) {
  std::vector<TensorSpec> specs;
  specs.reserve(output.tensors.size());
  for (const PlannedTensor& tensor : output.tensors)
    specs.push_back({tensor.name, tensor.type, tensor.shape()});
  return estimate_memory(output.metadata, specs, context);
}

void add_remarks(const std::vector<std::string>& texts, Draft& draft) {
  for (const std::string& text : texts) draft.remarks.push_back({text});
}

/// What all targets have in common, worked out once.
class QuantizePlanner {
 public:
  QuantizePlanner(const Source& source, std::span<const Target> targets,
                  const QuantizeOptions& options, Plan& plan)
      : source_(source),
        options_(options),
        metadata_(source.metadata),
        scales_(source.tensors),
        importance_(options.imatrix, plan.warnings) {
    if (options.types.like) like_ = options.types.like->open();
    list_inputs(plan.inputs);
    importance_.check_model(source, options.force, plan.warnings);

    // Runners that map a file need this much, and llama.cpp takes only powers of two.
    const std::uint64_t alignment = alignment_of(metadata_);
    if (alignment < 32 || !std::has_single_bit(alignment)) metadata_.erase(kAlignmentKey);

    // The rules see the overrides, and the layer count from before pruning.
    Metadata overridden = metadata_;
    apply_overrides(overridden, options.metadata);
    check_split_keys(metadata_, overridden);
    alignment_ = alignment_of(overridden);
    traits_.emplace(overridden, source, importance_.size() > 0);
    // What cannot be estimated is refused before any weights are read.
    for (const Target& target : targets) {
      if (target.budget && target.budget->memory_bytes > 0)
        estimate_memory(overridden, {}, target.budget->context);
    }
    warn_of_architecture(targets, plan.warnings);

    std::vector<PlannedTensor> tensors(source.tensors.begin(), source.tensors.end());
    if (!options.metadata.prune_layers.empty()) {
      prune_layers(options.metadata.prune_layers, tensors, metadata_, plan.warnings);
    }
    kept_ = candidates_of(std::move(tensors), source, *traits_, importance_);
    forms_ = {{metadata_, kept_}};
    if (std::ranges::all_of(targets, converts_nothing, &Target::preset)) return;
    choose_by_options(forms_.front().candidates, options, like_ ? &*like_ : nullptr, plan.warnings);
    if (look_at_weights() == 0) {
      plan.warnings.emplace_back("no tensor is a matrix of weights, so all keep their types");
    }
    if (options.types.pad_ffn) {
      std::ranges::move(padded_forms(forms_.front(), scales_, plan.warnings),
                        std::back_inserter(forms_));
    }
  }

  Draft plan(const Target& target) {
    FittedModel model = target.budget ? fit_budget(target, *target.budget) : follow_preset(target);
    if (options_.measure) losses().measure(model.draft.output, model.form->candidates);
    return std::move(model.draft);
  }

 private:
  ExpectedLosses& losses() {
    if (losses_) return *losses_;
    return losses_.emplace(loss_model_for(forms_.front().candidates, *traits_, options_), options_);
  }

  FittedModel fit_budget(const Target& target, const Budget& budget) {
    const auto make = [&](const ModelForm& form, std::vector<Candidate> chosen) {
      Draft draft = draft_of(target, nullptr, form, std::move(chosen));
      if (budget.memory_bytes > 0) draft.output.memory = memory_of(draft.output, budget.context);
      return draft;
    };
    FittedModel model = fit_into(budget, {forms_, *traits_, options_, alignment_, losses()}, make);
    model.draft.output.target = in_words(budget);
    if (const std::string& padding = model.form->padding; !padding.empty()) {
      add_remarks(
          {fmt::format("zeros pad {}, so adapters and imatrices of the original do not fit it",
                       padding)},
          model.draft);
    }
    return model;
  }

  FittedModel follow_preset(const Target& target) const {
    if (target.preset == nullptr && !like_) {
      throw Error(ErrorCode::kInvalidArgument,
                  "a preset such as Q4_K_M is needed, or a size target");
    }
    const Preset* preset = target.preset != nullptr ? target.preset : preset_of(like_->metadata());
    std::vector<std::string> warnings;
    Draft draft = draft_of(target, preset, forms_.front(), choose(preset, warnings));
    add_remarks(warnings, draft);
    return {std::move(draft), &forms_.front()};
  }

  void list_inputs(std::vector<Input>& inputs) const {
    inputs = source_.inputs;
    std::ranges::move(inputs_of(options_.other_inputs), std::back_inserter(inputs));
    std::ranges::move(inputs_of(importance_.files()), std::back_inserter(inputs));
    if (like_) std::ranges::move(inputs_of(*like_), std::back_inserter(inputs));
  }

  void warn_of_architecture(std::span<const Target> targets,
                            std::vector<std::string>& warnings) const {
    const std::string& architecture = traits_->architecture;
    if (architecture.empty()) {
      if (source_.kind != Source::Kind::kSafetensors) return;
      warnings.emplace_back("the output names no architecture; `arch` gives it one");
    } else if (has_unknown_architecture(*traits_) &&
               std::ranges::any_of(targets, quantizes, &Target::preset)) {
      warnings.push_back(fmt::format(
          "the architecture \"{}\" is unknown to this version, so small matrices of no known role "
          "stay floats; check that the output runs",
          architecture));
    }
  }

  /// Samples the tensors that may change their type, and returns how many there are.
  std::size_t look_at_weights() {
    std::size_t count = 0;
    for (Candidate& candidate : forms_.front().candidates) {
      if (!candidate.is_weights && !candidate.choice) continue;
      ++count;
      const SourceTensor& tensor = candidate.tensor.source;
      candidate.tiny =
          TinyWeights::of(*scales_.values_of(tensor), TinyWeights::kScaledTypesCeiling);
    }
    return count;
  }

  std::vector<Candidate> choose(const Preset* preset, std::vector<std::string>& warnings) const {
    const TypeOptions& types = options_.types;
    if (converts_nothing(preset)) {
      if (types.pure || types.output_tensor_type || types.token_embedding_type ||
          !types.tensor_types.empty() || like_) {
        warnings.emplace_back(
            "COPY converts nothing, so the options that choose types are ignored");
      }
      return kept_;
    }
    const std::vector<Candidate>& asked = forms_.front().candidates;
    std::vector<Candidate> candidates = asked;
    if (preset != nullptr) choose_by_preset(candidates, *preset, *traits_, types, warnings);
    if (source_.kind == Source::Kind::kCheckpoint && !types.pure) {
      keep_published_blocks(candidates, asked);
    }
    for (const Candidate& candidate : candidates) {
      if (!candidate.is_weights || candidate.choice) continue;
      throw Error(ErrorCode::kInvalidArgument,
                  fmt::format("{} gives no type for tensor \"{}\" and names no preset; give one",
                              example_place(*like_), candidate.tensor.name));
    }
    return candidates;
  }

  Draft draft_of(const Target& target, const Preset* preset, const ModelForm& form,
                 std::vector<Candidate> chosen) const {
    Draft draft;
    std::vector<std::string> warnings;
    if (traits_->diffusion && !converts_nothing(preset)) suit_to_diffusion(chosen, warnings);
    std::vector<PlannedTensor> tensors = settle_types(
        std::move(chosen), {preset, importance_, options_.types.allow_requantize}, draft.remarks);
    fold_sibling_scales(scales_, tensors);
    for (const PlannedTensor& tensor : tensors) check_nvfp4_range(tensor);

    const Metadata* example = converts_nothing(preset) ? &metadata_
                              : like_                  ? &like_->metadata()
                                                       : nullptr;
    const Metadata metadata =
        output_keys(form.metadata, {target, preset, example, tensors, !form.padding.empty()},
                    options_, importance_);
    const Sharding& sharding = options_.sharding;
    if (sharding.by == Sharding::By::kSource) sort_as_in_source(tensors);
    const bool is_one_file = sharding.by == Sharding::By::kNothing;
    Output& output = draft.output =
        gguf_output(is_one_file ? target.output : shard_prefix(target.output), metadata,
                    std::move(tensors), sharding, warnings);
    output.replace = options_.force ? Replace::kAnyFile : Replace::kModel;
    if (preset != nullptr) output.preset = preset->name;
    add_remarks(warnings, draft);
    return draft;
  }

  const Source& source_;
  const QuantizeOptions& options_;
  Metadata metadata_;
  SiblingScales scales_;
  ImportanceIndex importance_;
  std::uint64_t alignment_ = 0;
  std::optional<Model> like_;
  std::optional<ModelTraits> traits_;
  std::vector<Candidate> kept_;  ///< For COPY.
  /// With the types that the options choose. The model's own comes first.
  std::vector<ModelForm> forms_;
  std::optional<ExpectedLosses> losses_;
};

}  // namespace

Plan plan_quantize(const Source& source, std::span<const Target> targets,
                   const QuantizeOptions& options) {
  check_budgets(targets, options.types);
  Plan plan;
  plan.effort = options.effort;
  plan.require_finite = true;
  plan.warnings = source.warnings;
  QuantizePlanner planner(source, targets, options, plan);
  LadderRemarks remarks;
  for (const Target& target : targets) {
    Draft draft = planner.plan(target);
    remarks.add_model(target.budget ? label_of(*target.budget) : draft.output.preset,
                      draft.remarks);
    plan.outputs.push_back(std::move(draft.output));
  }
  std::ranges::move(remarks.warnings(), std::back_inserter(plan.warnings));
  return finished(std::move(plan));
}

}  // namespace quantmill
