#include "convert/lora/peft_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "text/rule_matches.h"

namespace quantmill {
namespace {

Error unmergeable_error(const Json& field) {
  return field.error(ErrorCode::kUnsupported,
                     fmt::format("is {}, which quantmill cannot merge", field.to_string(60)));
}

bool ends_with_module(std::string_view name, std::string_view end) noexcept {
  return name.ends_with(end) && (name == end || name[name.size() - end.size() - 1] == '.');
}

/// For each name the value of the first pattern that matches its end, or else `fallback`. Tools
/// write a pattern for every module, so those that are mere names are looked up.
std::vector<Json> values_by_pattern(const Json& patterns, const Json& fallback,
                                    std::span<const std::string> names) {
  constexpr std::size_t kMostExpressions = 256;
  const std::vector<Json::Member> members = patterns.members();
  std::unordered_map<std::string_view, std::size_t> plain;
  std::vector<TypeRule> expressions;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (members[i].key.find_first_of("\\^$*+?()[]{}|") == std::string_view::npos) {
      plain.emplace(members[i].key, i);
    } else {
      expressions.push_back({fmt::format("^(.*\\.)?({})$", members[i].key)});
      places.push_back(i);
    }
  }
  if (expressions.size() > kMostExpressions) {
    throw patterns.error(ErrorCode::kLimit,
                         fmt::format("may have {} regular expressions at most", kMostExpressions));
  }
  RuleMatches matches;
  try {
    matches = match_rules(expressions, std::vector<std::string_view>(names.begin(), names.end()));
  } catch (const Error& error) {
    throw patterns.error(ErrorCode::kUnsupported, fmt::format("is of no use: {}", error.what()));
  }
  std::vector<Json> values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const TypeRule* winner = matches.winners[i];
    std::size_t first = winner != nullptr ? places[winner - expressions.data()] : members.size();
    for (std::string_view end = names[i]; !end.empty();
         end.remove_prefix(std::min(end.find('.'), end.size() - 1) + 1)) {
      if (const auto found = plain.find(end); found != plain.end()) {
        first = std::min(first, found->second);
      }
    }
    values.push_back(first < members.size() ? members[first].value : fallback);
  }
  return values;
}

}  // namespace

PeftConfig::PeftConfig(Json config)
    : config_(std::move(config)),
      parameters_(config_["target_parameters"].to_vector<std::string>()) {
  constexpr std::size_t kMostParameters = 4096;
  if (!config_["peft_type"].is("LORA")) throw unmergeable_error(config_["peft_type"]);
  for (const char* name :
       {"alora_invocation_tokens", "arrow_config", "kasa_config", "layer_replication",
        "monteclora_config", "trainable_token_indices", "use_bdlora", "use_qalora"}) {
    const Json field = config_[name];
    if (field.is_bool() ? field.as<bool>() : field.is_array() ? field.size() > 0 : bool(field)) {
      throw unmergeable_error(field);
    }
  }
  // The others take the adapter's first value out of the model, each time that it is loaded.
  const Json start = config_["init_lora_weights"];
  constexpr std::array kHarmless{"gaussian", "eva", "orthogonal", "mica", "nora"};
  if (start.is_string() &&
      std::ranges::none_of(kHarmless, [&](const char* name) { return start.is(name); })) {
    throw start.error(ErrorCode::kUnsupported,
                      fmt::format("is {}, which changes the base model; have PEFT save it as a "
                                  "plain LoRA, or merge it there",
                                  start.to_string(60)));
  }
  if (parameters_.size() > kMostParameters) {
    throw config_["target_parameters"].error(
        ErrorCode::kLimit, fmt::format("may have {} names at most", kMostParameters));
  }
}

std::vector<PeftConfig::Scaling> PeftConfig::scalings(std::span<const std::string> names) const {
  constexpr std::uint32_t kDefault = 8;
  const std::vector<Json> ranks = values_by_pattern(config_["rank_pattern"], config_["r"], names);
  const std::vector<Json> alphas =
      values_by_pattern(config_["alpha_pattern"], config_["lora_alpha"], names);
  const bool stabilised = config_["use_rslora"].value_or(false);
  std::vector<Scaling> result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::uint32_t rank = ranks[i].value_or(kDefault);
    const double alpha = alphas[i].value_or<double>(kDefault);
    if (rank == 0) throw ranks[i].error(ErrorCode::kMalformed, "must be above zero");
    if (!(std::fabs(alpha) < 1e30)) throw alphas[i].error(ErrorCode::kMalformed, "must be finite");
    result.push_back({rank, alpha / (stabilised ? std::sqrt(rank) : rank)});
  }
  return result;
}

bool PeftConfig::targets_parameter(std::string_view name) const {
  return std::ranges::any_of(parameters_,
                             [&](const std::string& end) { return ends_with_module(name, end); });
}

bool PeftConfig::has_own_copy(std::string_view name) const {
  return !keeps_ties() &&
         std::ranges::any_of(config_["modules_to_save"].to_vector<std::string>(),
                             [&](const std::string& end) { return name.ends_with(end); });
}

}  // namespace quantmill
