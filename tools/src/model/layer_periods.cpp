#include "model/layer_periods.h"

#include "model/keys.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

enum class Phase : std::uint8_t { kFirst, kSecond, kLast };

struct PeriodRow {
  std::string_view what;
  std::string_view key;            ///< That gives the length.
  std::string_view array_key;      ///< That gives each layer's kind, in place of the period.
  std::string_view architectures;  ///< Empty for all.
  std::uint64_t length;            ///< Without the key; 0 for no period.
  Phase phase = Phase::kLast;
  bool needs_window = false;  ///< Whether the length is implied only where layers have a window.
};

constexpr std::string_view kFullAttention = "full attention";
constexpr std::string_view kPattern = "attention.sliding_window_pattern";
constexpr std::string_view kInterval = "full_attention_interval";
constexpr std::string_view kRecurrent = "attention.recurrent_layers";

/// For each key, the first row that has the architecture counts.
// clang-format off
constexpr PeriodRow kPeriodRows[] = {
  {kFullAttention, kPattern, kPattern, "gemma2 gpt-oss",                           2},
  {kFullAttention, kPattern, kPattern, "modern-bert",                              3, Phase::kFirst, true},
  {kFullAttention, kPattern, kPattern, "cohere2 exaone-moe limite llama4 muse-glimmer", 4},
  {kFullAttention, kPattern, kPattern, "afmoe exaone4 mellum olmo2",               4, Phase::kLast,  true},
  {kFullAttention, kPattern, kPattern, "cohere2moe",                               4, Phase::kFirst},
  {kFullAttention, kPattern, kPattern, "laguna smallthinker",                      4, Phase::kFirst, true},
  {kFullAttention, kPattern, kPattern, "gemma3n ricursive",                        5},
  {kFullAttention, kPattern, kPattern, "gemma3 gemma-embedding gemma-embedding2",  6},
  {kFullAttention, kPattern, kPattern, "plamo3",                                   8, Phase::kLast,  true},
  {kFullAttention, kPattern, kPattern, "",                                         0},
  {kFullAttention, kInterval, kRecurrent, "clover_moe qwen3next qwen35 qwen35moe qwen4exp", 4},
  {kFullAttention, kInterval, kRecurrent, "minimax-01",                            8},
  {kFullAttention, kInterval, kRecurrent, "",                                      0},
  {"no RoPE",      "", "",                "afmoe llama4 smollm3",                  4},
  {"no RoPE",      "", "",                "smallthinker",                          4, Phase::kFirst, true},
  {"experts",      "interleave_moe_layer_step", "", "",                            0},
  {"experts",      "moe_every_n_layers",        "", "",                            0, Phase::kSecond},
  {"a rescaling",  "rescale_every_n_layers",    "", "",                            0},
  {"a new block of residuals", "attn_res.block_size", "", "",                      0, Phase::kFirst},
};

struct DepthRow {
  std::string_view architecture;
  std::string_view depths;
  std::string_view what;
};

constexpr DepthRow kDepthRows[] = {
  {"baichuan",  "32",    "its RoPE"},
  {"baichuan",  "40",    "its ALiBi"},
  {"deepseek2", "26 27", "that it has no query latent"},
  {"exaone4",   "64",    "its sliding window"},
  {"gemma2",    "46",    "its attention scale"},
  {"gemma3",    "62",    "its attention scale"},
};
// clang-format on

}  // namespace

std::vector<LayerPeriod> layer_periods(const Metadata& metadata) {
  const std::string architecture = architecture_of(metadata);
  std::vector<LayerPeriod> periods;
  const PeriodRow* used = nullptr;
  for (const PeriodRow& row : kPeriodRows) {
    if (!row.architectures.empty() && !has_word(row.architectures, architecture)) continue;
    if (used != nullptr && used->key == row.key) continue;
    used = &row;
    const Value* array = find_own_key(metadata, row.array_key);
    if (array != nullptr && array->type() == ValueType::kArray) continue;
    const bool is_implied =
        !row.needs_window || own_count(metadata, "attention.sliding_window").value_or(0) > 0;
    const std::uint64_t length = own_count(metadata, row.key).value_or(is_implied ? row.length : 0);
    if (length < 2) continue;
    periods.push_back(
        {std::string(row.what), length,
         row.phase == Phase::kLast ? length - 1 : std::uint64_t{row.phase == Phase::kSecond},
         row.key});
  }
  return periods;
}

std::string_view implied_by_depth(const Metadata& metadata, std::uint64_t layers,
                                  std::uint64_t other_layers) {
  // A model that says so itself is taken at its word at any depth.
  if (own_count(metadata, "attention.q_lora_rank") == 0) return {};
  for (const auto& [architecture, depths, what] : kDepthRows) {
    if (architecture == architecture_of(metadata) &&
        has_word(depths, std::to_string(layers)) !=
            has_word(depths, std::to_string(other_layers))) {
      return what;
    }
  }
  return {};
}

}  // namespace quantmill
