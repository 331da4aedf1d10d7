#include "quantize/types/preset_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "model/architectures.h"
#include "model/diffusion.h"
#include "model/keys.h"
#include "text/name_list.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// A tensor under a preset. It is number `p` of `n` among those of its role.
struct Case {
  const Preset& preset;
  const ModelTraits& model;
  const TensorTraits& tensor;
  bool holds_experts;
  std::int64_t p;
  std::int64_t n;
};

struct Condition {
  std::string_view text;
  bool (*holds)(const Case&);
};

bool is_spread(const Case& c) {
  return c.p < c.n / 8 || c.p >= 7 * c.n / 8 || (c.p - c.n / 8) % 3 == 2;
}

bool is_grouped(const Case& c) {
  return c.model.key_value_heads > 0 && c.model.heads / c.model.key_value_heads >= 4;
}

bool is_falcon(const Case& c) { return c.model.architecture == "falcon"; }

// clang-format off
constexpr Condition
  kFalcon       {"Falcon",                     is_falcon},
  kNotFalcon    {"not Falcon",                 [](const Case& c) { return !is_falcon(c); }},
  kImatrix      {"with an imatrix",            [](const Case& c) { return c.model.imatrix; }},
  kNoImatrix    {"without an imatrix",         [](const Case& c) { return !c.model.imatrix; }},
  kEightExperts {"8 experts",                  [](const Case& c) { return c.model.experts == 8; }},
  kManyExperts  {"4 or more experts",          [](const Case& c) { return c.model.experts >= 4; }},
  kGrouped      {"4 or more heads to a group", is_grouped},
  kExperts      {"experts",                    [](const Case& c) { return c.holds_experts; }},
  kRagged       {"ragged rows",                [](const Case& c) { return c.tensor.shape.row_length() % block_values(*c.preset.base) != 0; }},
  kFirstTwo     {"the first 2 layers",         [](const Case& c) { return c.p < 2; }},
  kFirstFour    {"the first 4 layers",         [](const Case& c) { return c.p < 4; }},
  kFirst16th    {"the first 1/16 of layers",   [](const Case& c) { return c.p < c.n / 16; }},
  kAfter16th    {"after the first 1/16",       [](const Case& c) { return c.p >= c.n / 16; }},
  kFirst8th     {"the first 1/8 of layers",    [](const Case& c) { return c.p < c.n / 8; }},
  kMiddle       {"the middle 3/4 of layers",   [](const Case& c) { return c.p >= c.n / 8 && c.p < 7 * c.n / 8; }},
  kSpread       {"outer and every third layer", is_spread};
// clang-format on

struct PresetRule {
  std::string_view roles;     ///< Names, or "all".
  std::string_view presets;   ///< Names, "LOW" for kLowPresets, or "all".
  std::optional<DType> type;  ///< Empty for the base type.
  std::array<const Condition*, 3> conditions = {};
};

constexpr std::string_view kLowPresets = "IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ2_M";
constexpr std::nullopt_t kBase = std::nullopt;

/// The first row whose role, preset and conditions all fit gives the type.
std::span<const PresetRule> preset_rules() {
  using enum DType;
  // clang-format off
  static constexpr PresetRule kRules[] = {
    {"output",       "MXFP4_MOE Q8_0",                     Q8_0},
    {"output",       "all",                                Q8_0,    {&kFalcon}},
    {"output",       "all",                                Q8_0,    {&kRagged}},
    {"output",       "LOW IQ3_XXS",                        Q5_K},
    {"output",       "all",                                Q6_K},

    {"all",          "MXFP4_MOE",                          MXFP4,   {&kExperts}},
    {"all",          "MXFP4_MOE",                          Q8_0},

    {"embedding",    "IQ1_S IQ1_M IQ2_XXS IQ2_XS",         Q2_K},
    {"embedding",    "IQ2_S IQ2_M IQ3_XXS",                IQ3_S},
    {"embedding",    "TQ1_0 TQ2_0 Q2_0",                   Q4_K},

    {"value",        "LOW",                                Q4_K,    {&kGrouped}},
    {"value",        "LOW",                                Q4_K,    {&kManyExperts}},
    {"value",        "IQ2_S IQ2_M",                        IQ3_S},
    {"value",        "LOW",                                Q2_K},
    {"value",        "all",                                Q8_0,    {&kEightExperts}},
    {"value",        "Q2_K Q2_K_S IQ3_XXS IQ3_XS IQ3_S",   Q4_K,    {&kGrouped}},
    {"value",        "Q2_K",                               Q3_K},
    {"value",        "IQ3_XXS",                            IQ3_S,   {&kNoImatrix}},
    {"value",        "Q3_K_M",                             Q5_K,    {&kFirstTwo}},
    {"value",        "Q3_K_M IQ3_M",                       Q4_K},
    {"value",        "Q3_K_L",                             Q5_K},
    {"value",        "IQ4_NL IQ4_XS",                      Q5_K,    {&kGrouped}},
    {"value",        "Q4_K_S",                             Q5_K,    {&kFirstFour}},
    {"value",        "Q4_K_M Q5_K_M",                      Q6_K,    {&kSpread}},

    {"key",          "LOW",                                Q4_K,    {&kEightExperts}},
    {"key",          "all",                                Q8_0,    {&kEightExperts}},
    {"key query",    "IQ3_XS",                             IQ3_XXS},
    {"key query",    "IQ3_XXS",                            IQ2_S},

    {"attn-out",     "LOW",                                Q5_K,    {&kEightExperts}},
    {"attn-out",     "IQ1_S IQ1_M",                        IQ2_XXS},
    {"attn-out",     "IQ2_S IQ2_M",                        IQ3_S},
    {"attn-out",     "Q3_K_L",                             Q4_K,    {&kFalcon}},
    {"attn-out",     "all",                                kBase,   {&kFalcon}},
    {"attn-out",     "Q2_K Q3_K_S Q3_K_M Q4_K_S Q4_K_M",   Q5_K,    {&kEightExperts}},
    {"attn-out",     "IQ3_XXS IQ3_XS IQ3_S IQ3_M",         Q5_K,    {&kEightExperts}},
    {"attn-out",     "IQ4_NL IQ4_XS",                      Q5_K,    {&kEightExperts}},
    {"attn-out",     "all",                                kBase,   {&kEightExperts}},
    {"attn-out",     "Q2_K",                               Q3_K},
    {"attn-out",     "IQ3_XXS",                            IQ3_S},
    {"attn-out",     "Q3_K_M IQ3_M",                       Q4_K},
    {"attn-out",     "Q3_K_L",                             Q5_K},

    {"up gate",      "IQ3_XS",                             IQ3_XXS, {&kMiddle}},

    {"down",         "IQ2_S IQ2_M",                        IQ3_S,   {&kFirst8th}},
    {"down",         "LOW",                                Q2_K,    {&kFirst8th}},
    {"down",         "Q2_K",                               Q3_K},
    {"down",         "Q2_K_S IQ3_M",                       Q4_K,    {&kFirst8th}},
    {"down",         "IQ3_M",                              Q4_K,    {&kEightExperts, &kSpread}},
    {"down",         "IQ3_XXS",                            Q4_K,    {&kNoImatrix, &kFirst8th}},
    {"down",         "IQ3_XXS",                            Q3_K,    {&kNoImatrix}},
    {"down",         "Q3_K_M",                             Q5_K,    {&kFirst16th}},
    {"down",         "Q3_K_M",                             Q4_K,    {&kNotFalcon}},
    {"down",         "Q3_K_M",                             Q4_K,    {&kSpread}},
    {"down",         "Q3_K_L",                             Q4_K,    {&kFalcon}},
    {"down",         "Q3_K_L",                             Q5_K},
    {"down",         "Q4_K_S",                             Q5_K,    {&kNotFalcon, &kFirst8th}},
    {"down",         "Q4_K_M",                             Q5_K,    {&kFalcon, &kAfter16th, &kSpread}},
    {"down",         "Q4_K_M Q5_K_M",                      Q6_K,    {&kSpread}},
    {"down",         "IQ4_NL IQ4_XS",                      Q5_K,    {&kNoImatrix, &kFirst8th}},
    {"down",         "Q4_0",                               Q4_1,    {&kImatrix, &kFirst8th}},
    {"down",         "Q5_0",                               Q5_1,    {&kImatrix, &kFirst8th}},
  };
  // clang-format on
  return kRules;
}

bool fits(const PresetRule& rule, const Case& c) {
  return (rule.roles == "all" || has_word(rule.roles, role_name(c.tensor.role))) &&
         (rule.presets == "all" || has_word(rule.presets, c.preset.name) ||
          (has_word(rule.presets, "LOW") && has_word(kLowPresets, c.preset.name))) &&
         std::ranges::all_of(rule.conditions, [&](const Condition* condition) {
           return condition == nullptr || condition->holds(c);
         });
}

std::string describe(const PresetRule& rule, const Case& c) {
  std::vector<std::string_view> parts{role_name(c.tensor.role)};
  for (const Condition* condition : rule.conditions) {
    if (condition != nullptr) parts.push_back(condition->text);
  }
  return fmt::format("{} rule: {}", c.preset.name, joined(parts, ", "));
}

/// The 70B class, where many heads share each value matrix, so that more bits there cost little.
bool is_large(const ModelTraits& model) {
  if (model.architecture == "jais2") return model.layers == 68;
  if (has_word("llama llama-embed", model.architecture)) {
    return model.layers == 80 && model.experts != 8 && model.heads != model.key_value_heads;
  }
  return has_word("qwen2 deci olmo", model.architecture) && model.layers == 80;
}

Case case_of(const Preset& preset, const ModelTraits& model, const TensorTraits& tensor,
             const TensorPlace& place) {
  Case c{preset, model, tensor, place.holds_experts, place.earlier, place.role_count};
  if (tensor.role == Role::kUp || tensor.role == Role::kGate || tensor.role == Role::kDown) {
    if (model.layers > 0) c.n = model.layers;
    // With experts a layer may have several tensors of one role.
    if (model.experts > 1 && tensor.layer && !has_word(kLowPresets, preset.name)) {
      c.p = *tensor.layer;
    }
  }
  return c;
}

}  // namespace

ModelTraits::ModelTraits(const Metadata& metadata, const Source& source, bool has_imatrix)
    : architecture(architecture_of(metadata)),
      layers(own_count(metadata, "block_count").value_or(0)),
      experts(own_count(metadata, "expert_count").value_or(0)),
      heads(own_count(metadata, "attention.head_count").value_or(0)),
      key_value_heads(own_count(metadata, "attention.head_count_kv").value_or(heads)),
      logit_gain(logit_gain_of(metadata)),
      imatrix(has_imatrix),
      diffusion(source.kind == Source::Kind::kSafetensors ||
                is_diffusion_architecture(architecture) ||
                (!is_known_architecture(architecture) &&
                 std::ranges::any_of(source.tensors, is_diffusion_tensor, &SourceTensor::name))) {}

TypeChoice preset_type(const Preset& preset, const ModelTraits& model, const TensorTraits& tensor,
                       const TensorPlace& place) {
  const Case c = case_of(preset, model, tensor, place);
  TypeChoice choice{*preset.base, fmt::format("{} base type", preset.name)};
  for (const PresetRule& rule : preset_rules()) {
    if (!fits(rule, c)) continue;
    if (rule.type) choice = {*rule.type, describe(rule, c)};
    break;
  }
  if (tensor.role == Role::kValue && is_large(model) && !has_word(kLowPresets, preset.name) &&
      (choice.type == DType::Q3_K || choice.type == DType::Q4_K)) {
    return {DType::Q5_K, fmt::format("{} rule: value, a model of the 70B class", preset.name)};
  }
  return choice;
}

}  // namespace quantmill
