#include "quantize/types/choose_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "model/diffusion.h"
#include "text/ascii.h"
#include "text/name_list.h"
#include "text/rule_matches.h"

namespace quantmill {
namespace {

void check_weight_type(std::optional<DType> type, std::string_view option) {
  if (!type || can_hold_weights(*type)) return;
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("{}: runners cannot use {} for weights", option, type_name(*type)));
}

void choose_by_flags(Candidate& candidate, const TypeOptions& options) {
  const Role role = candidate.traits.is_embedding ? Role::kEmbedding : candidate.traits.role;
  if (role == Role::kOutput && options.leave_output_tensor) {
    candidate.choice = {candidate.tensor.type, "`leave_output_tensor`"};
  } else if (role == Role::kOutput && options.output_tensor_type) {
    candidate.choice = {*options.output_tensor_type, "`output_tensor_type`"};
  } else if (role == Role::kEmbedding && options.token_embedding_type) {
    candidate.choice = {*options.token_embedding_type, "`token_embedding_type`"};
  }
}

/// The name with other letters for its last word, as "blk.0.ffn_gate_zzz.weight" for a router's.
std::string with_other_last_word(std::string name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  const std::string lower = lower_case(name);
  for (std::size_t end = lower.find_last_of(kLetters) + 1; end > 0;) {
    const std::size_t start = lower.find_last_not_of(kLetters, end - 1) + 1;
    const std::size_t size = end - start;
    if (size > 1 && lower.compare(start, size, "weight") != 0)
      return name.replace(start, size, size, 'z');
    end = start == 0 ? 0 : lower.find_last_of(kLetters, start - 1) + 1;
  }
  return name;
}

/// Gives each spared matrix the type of the first rule that names it, and returns which rules name
/// any. A rule that also matches ordinary ones, as "ffn_gate" does, must spell what sets them
/// apart. `set` has seen the names of the ordinary ones.
std::vector<bool> choose_spared(std::vector<Candidate>& candidates, std::span<const TypeRule> rules,
                                const RuleSet& set) {
  std::vector<bool> names_any(rules.size());
  for (Candidate& candidate : candidates) {
    if (!candidate.is_spared) continue;
    const auto loose = set.found_in(with_other_last_word(candidate.tensor.name));
    for (const std::size_t i : set.found_in(candidate.tensor.name)) {
      if (set.has_matched(i) && std::ranges::binary_search(loose, i)) continue;
      names_any[i] = true;
      if (!candidate.choice)
        candidate.choice = {rules[i].type, "`tensor_types` " + rules[i].pattern};
    }
  }
  return names_any;
}

void choose_by_patterns(std::vector<Candidate>& candidates, const QuantizeOptions& options,
                        std::vector<std::string>& warnings) {
  const std::span<const TypeRule> rules = options.types.tensor_types;
  RuleSet set(rules);
  std::vector<std::pair<Candidate*, std::size_t>> winners;
  for (Candidate& candidate : candidates) {
    if (!candidate.is_weights) continue;
    if (const std::optional<std::size_t> first = set.first_in(candidate.tensor.name))
      winners.emplace_back(&candidate, *first);
  }
  const std::vector<bool> names_spared = choose_spared(candidates, rules, set);
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (set.has_matched(i) || names_spared[i]) continue;
    const std::string text =
        fmt::format("the pattern \"{}\" matches no tensor that can be quantized", rules[i].pattern);
    if (!options.force) throw Error(ErrorCode::kRefused, text + "; `force` lets it pass");
    warnings.push_back(text);
  }
  for (const auto& [candidate, i] : winners) {
    if (!candidate->choice)
      candidate->choice = {rules[i].type, "`tensor_types` " + rules[i].pattern};
  }
}

/// What a preset gives a matrix, unless all get its base type.
TypeChoice mixed_type(const Candidate& candidate, const Preset& preset, const ModelTraits& model) {
  if (candidate.needs_eight_bits) {
    return {DType::Q8_0,
            fmt::format("{} rule: small and sensitive in {}", preset.name, model.architecture)};
  }
  return preset_type(preset, model, candidate.traits, candidate.place);
}

void choose_by_example(std::vector<Candidate>& candidates, const Model& like,
                       const TypeOptions& options, std::vector<std::string>& warnings) {
  std::size_t found = 0;
  std::size_t missing = 0;
  for (Candidate& candidate : candidates) {
    const NamedTensor* other = like.find(candidate.tensor.name);
    const bool usable = other != nullptr && can_hold_weights(other->type()) &&
                        holds_real_numbers(candidate.tensor.type);
    found += usable ? 1 : 0;
    if (candidate.choice || (candidate.traits.is_tied_embedding() && options.output_tensor_type))
      continue;
    if (usable) {
      candidate.choice = {other->type(), "`like`"};
    } else if (candidate.is_weights) {
      ++missing;
    }
  }
  if (found == 0) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{}: it has no tensor of this model", example_place(like)));
  }
  if (missing > 0) {
    warnings.push_back(fmt::format("{} lacks {} of the weight matrices; the preset decides those",
                                   example_place(like), missing));
  }
}

}  // namespace

void choose_by_options(std::vector<Candidate>& candidates, const QuantizeOptions& options,
                       const Model* like, std::vector<std::string>& warnings) {
  const TypeOptions& types = options.types;
  check_weight_type(types.output_tensor_type, "`output_tensor_type`");
  check_weight_type(types.token_embedding_type, "`token_embedding_type`");
  for (const TypeRule& rule : types.tensor_types) check_weight_type(rule.type, "`tensor_types`");
  for (const DType type : types.allow_types) check_weight_type(type, "`allow_types`");

  for (Candidate& candidate : candidates) {
    if (candidate.is_weights) choose_by_flags(candidate, types);
  }
  choose_by_patterns(candidates, options, warnings);
  if (like != nullptr) choose_by_example(candidates, *like, types, warnings);
}

void choose_for_tied_embedding(std::vector<Candidate>& candidates, const TypeOptions& options) {
  if (!options.output_tensor_type) return;
  for (Candidate& candidate : candidates) {
    if (!candidate.is_weights || candidate.choice || !candidate.traits.is_tied_embedding())
      continue;
    candidate.choice = {*options.output_tensor_type, "`output_tensor_type`, for a tied embedding"};
  }
}

void choose_by_preset(std::vector<Candidate>& candidates, const Preset& preset,
                      const ModelTraits& model, const TypeOptions& options,
                      std::vector<std::string>& warnings) {
  const bool uniform = options.pure || !is_quantized(*preset.base);
  if (!uniform) choose_for_tied_embedding(candidates, options);
  if (!preset.widens.empty()) {
    for (Candidate& candidate : candidates) {
      if (candidate.is_weights && !candidate.choice && !candidate.traits.is_in_layers())
        candidate.choice = {DType::Q8_0, fmt::format("{} rule: embedding and output", preset.name)};
    }
    return choose_by_preset(candidates, parse_preset(preset.widens), model, options, warnings);
  }
  for (Candidate& candidate : candidates) {
    if (candidate.choice) continue;
    if (!candidate.is_weights) {
      if (model.diffusion && !is_quantized(*preset.base) &&
          holds_real_numbers(candidate.tensor.type)) {
        candidate.tensor.type = *preset.base;
      }
    } else if (uniform) {
      candidate.choice = {*preset.base,
                          options.pure ? "`pure`" : fmt::format("{} base type", preset.name)};
      if (candidate.traits.is_tied_embedding() && options.output_tensor_type) {
        warnings.emplace_back(
            "under `pure` and the float presets, `output_tensor_type` does not reach a tied "
            "embedding; `token_embedding_type` does");
      }
    } else {
      candidate.choice = mixed_type(candidate, preset, model);
    }
  }
}

void suit_to_diffusion(std::vector<Candidate>& candidates, std::vector<std::string>& warnings) {
  std::set<std::string_view> slow;
  for (Candidate& candidate : candidates) {
    if (!candidate.choice) {
      candidate.tensor.type = diffusion_kept_type(candidate.tensor.type, candidate.traits.shape);
    } else if (!diffusion_decodes_quickly(candidate.choice->type)) {
      slow.insert(type_name(candidate.choice->type));
    }
  }
  if (slow.empty()) return;
  warnings.push_back(
      fmt::format("ComfyUI-GGUF decodes {} slowly or not at all", joined(slow, ", ")));
}

std::string example_place(const Model& like) {
  return like.shards().empty() ? "the model of `like`" : like.shards().front().name;
}

}  // namespace quantmill
