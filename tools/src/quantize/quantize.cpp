#include "quantmill/tools/quantize.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "model/keys.h"
#include "plan/fold_scales.h"
#include "plan/gguf_output.h"
#include "quantize/choose_types.h"
#include "quantize/nvfp4_range.h"
#include "quantize/prune.h"
#include "quantize/settle_types.h"
#include "quantize/size_target.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/edit.h"
#include "text/ascii.h"
#include "text/name_list.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

constexpr std::string_view kImatrixKeys = "quantize.imatrix.";

/// llama-quantize's order: what is in no layer, then layer by layer, and by name within each.
void sort_by_layer_and_name(std::vector<PlannedTensor>& tensors) {
  std::ranges::sort(tensors, {}, [](const PlannedTensor& tensor) {
    return std::pair(layer_of(tensor.name), std::string_view(tensor.name));
  });
}

void sort_as_in_source(std::vector<PlannedTensor>& tensors) {
  std::ranges::stable_sort(tensors, {}, [](const PlannedTensor& tensor) {
    return std::pair(tensor.source.shard, tensor.source.offset);
  });
}

/// The last part of a path from any system, within the 127 bytes that llama-quantize keeps.
std::string bare_file_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of("/\\") + 1);
  const std::string_view name = path.substr(path.find_last_of("/\\") + 1);
  std::size_t size = std::min<std::size_t>(name.size(), 127);
  while (size > 0 && size < name.size() && (name[size] & 0xC0) == 0x80) --size;
  return std::string(name.substr(0, size));
}

const Preset* preset_of(const Model& model) {
  const Value* id = model.metadata().find(kFileTypeKey);
  return id != nullptr && id->is_integer() ? find_preset(id->to_string()) : nullptr;
}

/// What all targets have in common, worked out once.
class QuantizePlanner {
 public:
  QuantizePlanner(const Source& source, std::span<const Target> targets,
                  const QuantizeOptions& options, Plan& plan)
      : source_(source), options_(options), metadata_(source.metadata), scales_(source.tensors) {
    std::vector<std::filesystem::path> others = options.other_inputs;
    others.push_back(options.imatrix);
    plan.inputs = source.inputs;
    std::ranges::move(inputs_of(others), std::back_inserter(plan.inputs));
    plan.warnings = source.warnings;
    if (!options.like.empty()) {
      like_ = Model::open(options.like);
      std::ranges::copy(inputs_of(*like_), std::back_inserter(plan.inputs));
    }
    open_imatrix(plan);

    // Runners that map a file need this much, and llama.cpp takes only powers of two.
    const std::uint64_t alignment = alignment_of(metadata_);
    if (alignment < 32 || !std::has_single_bit(alignment)) metadata_.erase(kAlignmentKey);

    // The rules see the overrides, and the layer count from before pruning.
    Metadata overridden = metadata_;
    apply_overrides(overridden);
    check_split_keys(metadata_, overridden);
    alignment_ = alignment_of(overridden);
    traits_.emplace(overridden, has_imatrix());
    if (source.kind == Source::Kind::kSafetensors && traits_->architecture.empty()) {
      plan.warnings.emplace_back("the output names no architecture; --arch gives it one");
    }

    std::vector<PlannedTensor> tensors(source.tensors.begin(), source.tensors.end());
    if (!options.prune_layers.empty()) {
      prune_layers(options.prune_layers, tensors, metadata_, plan.warnings);
    }
    sort_by_layer_and_name(tensors);
    kept_ = candidates_of(std::move(tensors), imatrix_);
    if (std::ranges::all_of(targets, is_copy, &Target::preset)) return;
    candidates_ = kept_;
    choose_by_options(candidates_, options, like_ ? &*like_ : nullptr, plan.warnings);
    if (std::ranges::none_of(candidates_,
                             [](const Candidate& c) { return c.is_weights || c.choice; })) {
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
    const Preset* preset = target.preset != nullptr ? target.preset : preset_of(*like_);
    return output_of(target, preset, choose(preset, warnings), warnings);
  }

 private:
  Output output_of(const Target& target, const Preset* preset, std::vector<Candidate> chosen,
                   std::vector<std::string>& warnings) const {
    std::vector<PlannedTensor> tensors =
        settle_types(std::move(chosen), preset, has_imatrix(), options_, warnings);
    fold_sibling_scales(scales_, tensors);
    for (const PlannedTensor& tensor : tensors) check_nvfp4_range(tensor);

    const Metadata metadata = metadata_for(target.budget ? nearest_preset(tensors) : preset);
    const Sharding& sharding = options_.sharding;
    if (sharding.by == Sharding::By::kSource) sort_as_in_source(tensors);
    const bool is_one_file = sharding.by == Sharding::By::kNothing;
    Output output = gguf_output(is_one_file ? target.output : shard_prefix(target.output), metadata,
                                std::move(tensors), sharding, warnings);
    output.replace = options_.force ? Replace::kAnyFile : Replace::kAllButFloatModel;
    if (preset != nullptr) output.preset = preset->name;
    return output;
  }

  static bool is_copy(const Preset* preset) { return preset != nullptr && !preset->base; }

  bool has_imatrix() const { return !imatrix_.entries.empty(); }

  void open_imatrix(Plan& plan) {
    if (!options_.include_weights.empty() && !options_.exclude_weights.empty()) {
      throw Error(ErrorCode::kInvalidArgument,
                  "--include-weights and --exclude-weights cannot be combined");
    }
    if (options_.imatrix.empty()) return;
    imatrix_ = Imatrix::open(options_.imatrix, options_.include_weights, options_.exclude_weights);
    if (const auto stamp = FileStamp::of(imatrix_.companion)) {
      plan.inputs.push_back({imatrix_.companion, *stamp});
    } else if (!imatrix_.companion.empty()) {
      plan.warnings.push_back(fmt::format("{} is missing, so the run has no error feedback",
                                          imatrix_.companion.string()));
    }
    const auto is_in_model = [&](const SourceTensor& tensor) {
      return imatrix_.entries.contains(tensor.name);
    };
    if (!has_imatrix()) {
      plan.warnings.emplace_back("no entry of the imatrix is left, so the run has none");
    } else if (std::ranges::none_of(source_.tensors, is_in_model)) {
      throw Error(ErrorCode::kRefused,
                  fmt::format("{}: it matches no tensor of the model; was it made for another?",
                              options_.imatrix.string()));
    }
  }

  void apply_overrides(Metadata& metadata) const {
    for (const std::string& text : options_.override_kv) apply_override(metadata, text);
  }

  std::vector<Candidate> choose(const Preset* preset, std::vector<std::string>& warnings) const {
    if (is_copy(preset)) {
      if (options_.pure || options_.output_tensor_type || options_.token_embedding_type ||
          !options_.tensor_types.empty() || like_) {
        warnings.emplace_back("COPY converts nothing, so the flags that choose types are ignored");
      }
      return kept_;
    }
    std::vector<Candidate> candidates = candidates_;
    if (preset != nullptr) {
      choose_by_preset(candidates, *preset, *traits_, options_, warnings);
    }
    for (const Candidate& candidate : candidates) {
      if (!candidate.is_weights || candidate.choice) continue;
      throw Error(ErrorCode::kInvalidArgument,
                  fmt::format("{} gives no type for tensor \"{}\" and names no preset; give one",
                              options_.like.string(), candidate.tensor.name));
    }
    return candidates;
  }

  Metadata metadata_for(const Preset* preset) const {
    Metadata metadata = metadata_;
    metadata.set_last("general.quantization_version", std::uint32_t{2});
    const Metadata* example = is_copy(preset) ? &metadata_ : like_ ? &like_->metadata() : nullptr;
    if (preset != nullptr && preset->id) {
      metadata.set_last(kFileTypeKey, *preset->id);
    } else if (const Value* id = example != nullptr ? example->find(kFileTypeKey) : nullptr) {
      metadata.set_last(kFileTypeKey, *id);
    } else {
      metadata.erase(kFileTypeKey);
    }
    if (!is_copy(preset)) {
      for (const auto& [key, value] : metadata_) {
        if (key.starts_with(kImatrixKeys)) metadata.erase(key);
      }
    }
    apply_overrides(metadata);
    if (has_imatrix() && !is_copy(preset)) describe_imatrix(metadata);
    return metadata;
  }

  void describe_imatrix(Metadata& metadata) const {
    const auto set = [&](std::string_view name, Value value) {
      metadata.set_last(fmt::format("{}{}", kImatrixKeys, name), std::move(value));
    };
    set("file", bare_file_name(options_.imatrix.string()));
    if (!imatrix_.dataset.empty()) set("dataset", bare_file_name(imatrix_.dataset));
    set("entries_count", static_cast<std::uint32_t>(imatrix_.entries.size()));
    if (imatrix_.chunks > 0) set("chunks_count", imatrix_.chunks);
  }

  const Source& source_;
  const QuantizeOptions& options_;
  Metadata metadata_;
  SiblingScales scales_;
  std::uint64_t alignment_ = 0;
  Imatrix imatrix_;
  std::optional<Model> like_;
  std::optional<ModelTraits> traits_;
  std::vector<Candidate> kept_;        ///< For COPY.
  std::vector<Candidate> candidates_;  ///< With the types that the options choose.
};

}  // namespace

std::string conventional_name(const std::filesystem::path& input, std::string_view label) {
  // For a folder of safetensors, the folder's name.
  std::filesystem::path name = std::filesystem::absolute(input).lexically_normal();
  name = (name.has_filename() ? name : name.parent_path()).filename();
  std::string stem = name.string();
  if (const auto shard = ShardName::parse(name)) stem = shard->prefix;
  for (const std::string_view extension : {".json", ".index", ".safetensors", ".gguf"}) {
    if (lower_case(stem).ends_with(extension)) stem.resize(stem.size() - extension.size());
  }
  for (std::size_t at = 1; at < stem.size(); ++at) {
    if (!contains("-._", stem.substr(at, 1))) continue;
    const std::string tail = lower_case(stem.substr(at + 1));
    const bool is_preset = find_preset(tail) != nullptr && !to_number<int>(tail) && tail != "copy";
    if (is_preset || tail == "fp16" || tail == "fp32") stem.resize(at);
  }
  return fmt::format("{}-{}.gguf", stem, label);
}

Plan plan_quantize(const Source& source, std::span<const Target> targets,
                   const QuantizeOptions& options) {
  for (const Target& target : targets) check_budget(target, options);
  Plan plan;
  plan.effort = options.effort;
  plan.require_finite = true;
  QuantizePlanner planner(source, targets, options, plan);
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
