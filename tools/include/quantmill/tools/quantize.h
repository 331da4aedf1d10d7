// Plans that give a model's tensors other types.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <memory>
#include "quantmill/tools/budget/loss_model.h"
#include "quantmill/tools/budget/memory.h"
#include "quantmill/tools/importance/options.h"
#include "quantmill/tools/plan.h"
#include "quantmill/tools/presets.h"
#include "quantmill/tools/shards.h"
#include "quantmill/tools/text/type_rules.h"

namespace quantmill {

/// What decides types, beside the preset or the budget.
struct TypeOptions {
  bool pure = false;
  bool leave_output_tensor = false;
  bool allow_requantize = false;
  std::optional<DType> output_tensor_type = {};
  std::optional<DType> token_embedding_type = {};
  std::vector<TypeRule> tensor_types = {};  ///< The first that matches wins.
  std::optional<PathOr<Model>> like = {};   ///< A model whose types to take.
  /// The types that a budget may choose. Empty for all that suit ordinary models.
  std::vector<DType> allow_types = {};
  /// What a budget chooses by. Null for a table of sensitivities.
  std::shared_ptr<const LossModel> loss_model = {};
  /// Lets a budget widen feed-forward layers with zeros to whole blocks of 256, where that lowers
  /// the expected loss. The model computes the same, but adapters no longer fit it.
  bool pad_ffn = false;
};

struct MetadataOptions {
  std::vector<std::string> override_kv = {};  ///< As apply_override() takes them.
  std::vector<std::uint32_t> prune_layers = {};

  /// What the overrides make `tokenizer.ggml.pre`, for SourceOptions. It may be empty.
  std::string pre_tokenizer() const;
};

struct QuantizeOptions {
  TypeOptions types = {};
  /// A path or an Imatrix will do.
  ImportanceOptions imatrix = {};
  MetadataOptions metadata = {};
  Sharding sharding = {};
  Effort effort = Effort::kNormal;
  /// Lets a pattern match nothing, and an output replace any regular file but an input.
  bool force = false;
  /// For measuring what a budget chooses from. Zero or less means the default. The plan does not
  /// depend on it.
  int threads = 0;
  /// Files that these options came from, which must not be replaced.
  std::vector<std::filesystem::path> other_inputs = {};
  /// Gives each tensor its `weighted_error` and `loss_share`. The files do not depend on it.
  bool measure = false;
};

/// The most that a model may take. Just one of the three limits is above zero.
struct Budget {
  std::uint64_t bytes = 0;     ///< Of all its files.
  double bits_per_weight = 0;  ///< Over all its tensors, without headers and padding.
  /// Of its estimate_memory() in `context`, which the other limits do not take.
  std::uint64_t memory_bytes = 0;
  ContextOptions context = {};
};

/// One model to make.
struct Target {
  /// With sharding, this path without ".gguf" is the prefix.
  std::filesystem::path output;
  /// It may be null with `like`: then it is that model's preset.
  const Preset* preset = nullptr;
  /// In place of a preset: the weights that no option names get the types that lose least in it.
  std::optional<Budget> budget = {};
};

/// The conventional name of a quant of `input`: "model-Q4_K_M.gguf" for "model-BF16.gguf".
std::string conventional_name(const std::filesystem::path& input, std::string_view label);

/// What stands for a budget in such a name: "4.25bpw", "quant-7.5GB" or "quant-8GiB-ctx4096".
std::string label_of(const Budget& budget);

/// One model for each preset and then for each budget, under its conventional name in `folder`.
/// Repeats count once.
std::vector<Target> ladder_targets(const std::filesystem::path& input,
                                   const std::filesystem::path& folder,
                                   std::span<const Preset* const> presets,
                                   std::span<const Budget> budgets);

/// Plans to make all targets from one read of the source. It throws for whatever can be known to
/// fail: kRefused, with the smallest possible size, for a budget that cannot be met. It reads no
/// weights but samples, and tries each type on those once for all budgets.
Plan plan_quantize(const Source& source, std::span<const Target> targets,
                   const QuantizeOptions& options = {});

}  // namespace quantmill
