#include "quantize/choose_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "quantize/output_importance.h"
#include "text/rule_matches.h"

namespace quantmill {
namespace {

bool holds_real_numbers(DType type) {
  return type_info(type).kind == TypeKind::kFloat || is_quantized(type);
}

void check_weight_type(std::optional<DType> type, std::string_view flag) {
  if (!type || can_hold_weights(*type)) return;
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("{}: runners cannot use {} for weights", flag, type_name(*type)));
}

bool is_tied_embedding(const Candidate& candidate) {
  return candidate.traits.role == Role::kOutput && role_of(candidate.tensor.name) != Role::kOutput;
}

void choose_by_flags(Candidate& candidate, const QuantizeOptions& options) {
  const Role role = role_of(candidate.tensor.name);
  if (role == Role::kOutput && options.leave_output_tensor) {
    candidate.choice = {candidate.tensor.type, "--leave-output-tensor"};
  } else if (role == Role::kOutput && options.output_tensor_type) {
    candidate.choice = {*options.output_tensor_type, "--output-tensor-type"};
  } else if (role == Role::kEmbedding && options.token_embedding_type) {
    candidate.choice = {*options.token_embedding_type, "--token-embedding-type"};
  }
}

void choose_by_patterns(const std::vector<Candidate*>& weights, const QuantizeOptions& options,
                        std::vector<std::string>& warnings) {
  std::vector<std::string_view> names;
  names.reserve(weights.size());
  for (const Candidate* candidate : weights) names.emplace_back(candidate->tensor.name);
  const RuleMatches matches = match_rules(options.tensor_types, names);
  for (const TypeRule* rule : matches.unused) {
    const std::string text =
        fmt::format("the pattern \"{}\" matches no tensor that can be quantized", rule->pattern);
    if (!options.force) throw Error(ErrorCode::kRefused, text + "; --force lets it pass");
    warnings.push_back(text);
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const TypeRule* rule = matches.winners[i];
    if (rule == nullptr || weights[i]->choice) continue;
    weights[i]->choice = {rule->type, "--tensor-type " + rule->pattern};
  }
}

void choose_by_example(std::vector<Candidate>& candidates, const Model& like,
                       const QuantizeOptions& options, std::vector<std::string>& warnings) {
  std::size_t found = 0;
  std::size_t missing = 0;
  for (Candidate& candidate : candidates) {
    const NamedTensor* other = like.find(candidate.tensor.name);
    const bool usable = other != nullptr && can_hold_weights(other->type()) &&
                        holds_real_numbers(candidate.tensor.type);
    found += usable ? 1 : 0;
    if (candidate.choice || (is_tied_embedding(candidate) && options.output_tensor_type)) continue;
    if (usable) {
      candidate.choice = {other->type(), "--like"};
    } else if (candidate.is_weights) {
      ++missing;
    }
  }
  if (found == 0) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{}: it has no tensor of this model", options.like.string()));
  }
  if (missing > 0) {
    warnings.push_back(fmt::format("{} lacks {} of the weight matrices; the preset decides those",
                                   options.like.string(), missing));
  }
}

}  // namespace

bool can_hold_weights(DType type) {
  return type_info(type).kind == TypeKind::kWeights || type == DType::F32 || type == DType::F16 ||
         type == DType::BF16;
}

std::vector<Candidate> candidates_of(std::vector<PlannedTensor> tensors, const Imatrix& imatrix) {
  std::map<Role, std::int64_t> totals;
  for (const PlannedTensor& tensor : tensors) ++totals[role_of(tensor.name)];

  const auto output = std::ranges::find_if(tensors, [&](const PlannedTensor& tensor) {
    return tensor.name == (totals[Role::kOutput] == 0 ? "token_embd.weight" : "output.weight");
  });
  const auto guess = output != tensors.end() && output->shape().rank() == 2
                         ? importance_from_output_norm(tensors, output->shape().row_length())
                         : nullptr;

  std::map<Role, std::int64_t> earlier;
  std::vector<Candidate> candidates;
  candidates.reserve(tensors.size());
  for (PlannedTensor& each : tensors) {
    const bool takes_guess = guess && &each == &*output;
    Candidate& candidate = candidates.emplace_back(Candidate{std::move(each)});
    PlannedTensor& tensor = candidate.tensor;
    const Role role = role_of(tensor.name);
    const std::string_view kept = holds_real_numbers(tensor.type)
                                      ? why_not_quantized(tensor.name, tensor.shape())
                                      : "integers";
    candidate.is_weights = kept.empty();
    tensor.reason = candidate.is_weights ? "kept" : fmt::format("kept: {}", kept);
    const bool tied = role == Role::kEmbedding && totals[Role::kOutput] == 0;
    candidate.traits = {tied ? Role::kOutput : role, tensor.shape(), layer_of(tensor.name),
                        candidate.is_weights ? earlier[role]++ : 0, totals[role]};
    const auto entry = imatrix.entries.find(tensor.source.name);
    if (entry != imatrix.entries.end()) candidate.importance = entry->second;
    if (takes_guess) candidate.guessed_importance = guess;
  }
  return candidates;
}

void choose_by_options(std::vector<Candidate>& candidates, const QuantizeOptions& options,
                       const Model* like, std::vector<std::string>& warnings) {
  check_weight_type(options.output_tensor_type, "--output-tensor-type");
  check_weight_type(options.token_embedding_type, "--token-embedding-type");
  for (const TypeRule& rule : options.tensor_types) check_weight_type(rule.type, "--tensor-type");
  for (const DType type : options.allow_types) check_weight_type(type, "--allow-types");

  std::vector<Candidate*> weights;
  for (Candidate& candidate : candidates) {
    if (!candidate.is_weights) continue;
    choose_by_flags(candidate, options);
    weights.push_back(&candidate);
  }
  choose_by_patterns(weights, options, warnings);
  if (like != nullptr) choose_by_example(candidates, *like, options, warnings);
}

void choose_for_tied_embedding(std::vector<Candidate>& candidates, const QuantizeOptions& options) {
  if (!options.output_tensor_type) return;
  for (Candidate& candidate : candidates) {
    if (!candidate.is_weights || candidate.choice || !is_tied_embedding(candidate)) continue;
    candidate.choice = {*options.output_tensor_type, "--output-tensor-type, for a tied embedding"};
  }
}

void choose_by_preset(std::vector<Candidate>& candidates, const Preset& preset,
                      const ModelTraits& model, const QuantizeOptions& options,
                      std::vector<std::string>& warnings) {
  const bool uniform = options.pure || !is_quantized(*preset.base);
  if (!uniform) choose_for_tied_embedding(candidates, options);
  for (Candidate& candidate : candidates) {
    if (!candidate.is_weights || candidate.choice) continue;
    if (uniform) {
      candidate.choice = {*preset.base,
                          options.pure ? "--pure" : fmt::format("{} base type", preset.name)};
      if (is_tied_embedding(candidate) && options.output_tensor_type) {
        warnings.emplace_back(
            "under --pure and the float presets, --output-tensor-type does not reach a tied "
            "embedding; --token-embedding-type does");
      }
    } else {
      candidate.choice = preset_type(preset, model, candidate.traits);
    }
  }
}

}  // namespace quantmill
