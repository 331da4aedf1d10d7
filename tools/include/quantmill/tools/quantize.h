// Plans that give a model's tensors other types.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/plan.h"
#include "quantmill/tools/presets.h"
#include "quantmill/tools/shards.h"
#include "quantmill/tools/text/type_rules.h"

namespace quantmill {

/// The fields are named after the flags of `quantmill quantize`.
struct QuantizeOptions {
  bool pure = false;
  bool leave_output_tensor = false;
  bool allow_requantize = false;
  /// Lets a pattern match nothing, and a quantized model replace a float one.
  bool force = false;
  std::optional<DType> output_tensor_type = {};
  std::optional<DType> token_embedding_type = {};
  std::vector<TypeRule> tensor_types = {};  ///< The first that matches wins.
  std::filesystem::path like = {};          ///< A model whose types to take.
  /// The types that a budget may choose. Empty for all that suit ordinary models.
  std::vector<DType> allow_types = {};
  std::filesystem::path imatrix = {};
  std::vector<std::string> include_weights = {};
  std::vector<std::string> exclude_weights = {};
  std::vector<std::string> override_kv = {};  ///< As apply_override() takes them.
  std::vector<std::uint32_t> prune_layers = {};
  Sharding sharding = {};
  Effort effort = Effort::kNormal;
  /// For measuring what a budget chooses from. Zero or less means OpenMP's default. The plan does
  /// not depend on it.
  int threads = 0;
  /// Files that these options came from, which must not be replaced.
  std::vector<std::filesystem::path> other_inputs = {};
};

/// The most that a model may take. One of the two is zero.
struct Budget {
  std::uint64_t bytes = 0;     ///< Of all its files.
  double bits_per_weight = 0;  ///< Over all its tensors, without headers and padding.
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

/// Plans to make all targets from one read of the source. It throws for whatever can be known to
/// fail: kRefused, with the smallest possible size, for a budget that cannot be met. It reads no
/// weights but samples, for a budget and of those that are to become NVFP4.
Plan plan_quantize(const Source& source, std::span<const Target> targets,
                   const QuantizeOptions& options = {});

}  // namespace quantmill
