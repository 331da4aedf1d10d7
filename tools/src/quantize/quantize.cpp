#include "quantmill/tools/quantize.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "plan/fold_scales.h"
#include "plan/gguf_output.h"
#include "quantize/output_keys.h"
#include "quantize/prune.h"
#include "quantize/size_target.h"
#include "quantize/types/settle_types.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/shards.h"
#include "text/name_list.h"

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
    warn_of_architecture(targets, plan.warnings);

    std::vector<PlannedTensor> tensors(source.tensors.begin(), source.tensors.end());
    if (!options.metadata.prune_layers.empty()) {
      prune_layers(options.metadata.prune_layers, tensors, metadata_, plan.warnings);
    }
    kept_ = candidates_of(std::move(tensors), source, *traits_, importance_);
    if (std::ranges::all_of(targets, converts_nothing, &Target::preset)) return;
    candidates_ = kept_;
    choose_by_options(candidates_, options, like_ ? &*like_ : nullptr, plan.warnings);
    if (look_at_weights() == 0) {
      plan.warnings.emplace_back("no tensor is a matrix of weights, so all keep their types");
    }
  }

  Output plan(const Target& target, std::vector<std::string>& warnings) const {
    if (target.budget) {
      const auto make_output = [&](std::vector<Candidate> chosen, std::vector<std::string>& notes) {
        return output_of(target, nullptr, std::move(chosen), notes);
      };
      return output_within(*target.budget, candidates_, *traits_, options_, alignment_, make_output,
                           warnings);
    }
    if (target.preset == nullptr && !like_) {
      throw Error(ErrorCode::kInvalidArgument,
                  "a preset such as Q4_K_M is needed, or a size target");
    }
    const Preset* preset = target.preset != nullptr ? target.preset : preset_of(like_->metadata());
    return output_of(target, preset, choose(preset, warnings), warnings);
  }

 private:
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
    for (Candidate& candidate : candidates_) {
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
    std::vector<Candidate> candidates = candidates_;
    if (preset != nullptr) choose_by_preset(candidates, *preset, *traits_, types, warnings);
    if (source_.kind == Source::Kind::kCheckpoint && !types.pure) {
      keep_published_blocks(candidates, candidates_);
    }
    for (const Candidate& candidate : candidates) {
      if (!candidate.is_weights || candidate.choice) continue;
      throw Error(ErrorCode::kInvalidArgument,
                  fmt::format("{} gives no type for tensor \"{}\" and names no preset; give one",
                              example_place(*like_), candidate.tensor.name));
    }
    return candidates;
  }

  Output output_of(const Target& target, const Preset* preset, std::vector<Candidate> chosen,
                   std::vector<std::string>& warnings) const {
    if (traits_->diffusion && !converts_nothing(preset)) suit_to_diffusion(chosen, warnings);
    std::vector<PlannedTensor> tensors = settle_types(
        std::move(chosen), {preset, importance_, options_.types.allow_requantize}, warnings);
    fold_sibling_scales(scales_, tensors);
    for (const PlannedTensor& tensor : tensors) check_nvfp4_range(tensor);

    const Metadata* example = converts_nothing(preset) ? &metadata_
                              : like_                  ? &like_->metadata()
                                                       : nullptr;
    const Metadata metadata =
        output_keys(metadata_, target.budget ? nearest_preset(tensors) : preset, example,
                    options_.metadata, importance_);
    const Sharding& sharding = options_.sharding;
    if (sharding.by == Sharding::By::kSource) sort_as_in_source(tensors);
    const bool is_one_file = sharding.by == Sharding::By::kNothing;
    Output output = gguf_output(is_one_file ? target.output : shard_prefix(target.output), metadata,
                                std::move(tensors), sharding, warnings);
    output.replace = options_.force ? Replace::kAnyFile : Replace::kModel;
    if (preset != nullptr) output.preset = preset->name;
    return output;
  }

  const Source& source_;
  const QuantizeOptions& options_;
  Metadata metadata_;
  SiblingScales scales_;
  ImportanceIndex importance_;
  std::uint64_t alignment_ = 0;
  std::optional<Model> like_;
  std::optional<ModelTraits> traits_;
  std::vector<Candidate> kept_;        ///< For COPY.
  std::vector<Candidate> candidates_;  ///< With the types that the options choose.
};

}  // namespace

Plan plan_quantize(const Source& source, std::span<const Target> targets,
                   const QuantizeOptions& options) {
  for (const Target& target : targets) check_budget(target, options.types);
  Plan plan;
  plan.effort = options.effort;
  plan.require_finite = true;
  plan.warnings = source.warnings;
  const QuantizePlanner planner(source, targets, options, plan);
  // Each warning once, after the presets that it holds for unless that is all of them.
  std::map<std::string, std::set<std::string>> presets_by_warning;
  for (const Target& target : targets) {
    std::vector<std::string> warnings;
    const Output& output = plan.outputs.emplace_back(planner.plan(target, warnings));
    for (const std::string& text : warnings) presets_by_warning[text].insert(output.preset);
  }
  for (const auto& [text, names] : presets_by_warning) {
    plan.warnings.push_back(names.size() == targets.size() ? text
                                                           : joined(names, ", ") + ": " + text);
  }
  return finished(std::move(plan));
}

}  // namespace quantmill
