#include "model/dimensions/cache_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "model/keys.h"
#include "model/layer_periods.h"
#include "quantmill/tensor/error.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// Which layers are recurrent.
enum class Recurrence : std::uint8_t {
  kNone,
  kAll,
  kBesideAttention,  ///< All, and they attend too.
  kWithoutHeads,     ///< Those with no key heads.
  kOneMixer,         ///< Likewise; but a layer with a feed-forward width has only that.
  kByInterval,
};

/// What such a layer keeps.
enum class RecurrentState : std::uint8_t {
  kStateSpace,
  kShortConvolution,
  kKimiDelta,
  kLinearAttention,
  kConvolvedKeys,
  kRwkv,
};

/// Which layers attend to a window only. A model may have the keys and yet be run without one.
enum class Windows : std::uint8_t { kNone, kByPattern, kAll };

struct CacheRow {
  std::string_view architectures;
  Windows windows = Windows::kNone;
  Recurrence recurrence = Recurrence::kNone;
  RecurrentState state = RecurrentState::kStateSpace;
};

// clang-format off
constexpr CacheRow kCacheRows[] = {
  {"apertus arcee arctic baichuan bailingmoe bailingmoe2 bitnet bloom chatglm codeshell cogvlm "
   "command-r dbrx deci deepseek deepseek2 deepseek32 dots1 ernie4_5 ernie4_5-moe exaone falcon "
   "gemma glm-dsa glm4 glm4moe gpt2 gptneox granite granitemoe grok grovemoe hrm_text "
   "hunyuan-dense hunyuan-moe hunyuan_vl hy_v3 hy_v4 internlm2 jais jais2 k2-horizon llama "
   "maincoder minicpm minicpm3 minimax-m2 minimax-m3 mistral-large4 mistral3 mistral4 moshi mpt "
   "nanbeige nemotron olmo olmoe openelm orion paddleocr pangu-embedded phi2 phi3 phimoe plamo "
   "pockettts qwen qwen2 qwen2moe qwen2vl qwen3 qwen3moe qwen3vl qwen3vlmoe refact "
   "seed_oss smollm3 stablelm starcoder starcoder2 talkie xing4_0 xverse"},
  {"afmoe beam cohere2 cohere2moe domynedge exaone-moe exaone4 flint gemma2 gemma3 gemma3n gemma4 "
   "gpt-oss granite_swa kolibri1 laguna limite llama4 maion-coder maple mellum mimo2 muse-glimmer "
   "muse-spark olmo2 plamo3 ricursive smallthinker spark2_5 step35", Windows::kByPattern},
  {"mamba mamba2",                       Windows::kNone, Recurrence::kAll},
  {"arwkv7 rwkv7",                       Windows::kNone, Recurrence::kAll,             RecurrentState::kRwkv},
  {"falcon-h1",                          Windows::kNone, Recurrence::kBesideAttention},
  {"zaya1",                              Windows::kNone, Recurrence::kBesideAttention, RecurrentState::kConvolvedKeys},
  {"granitehybrid jamba metis16 plamo2", Windows::kNone, Recurrence::kWithoutHeads},
  {"bailingmoe3 kimi-k3 kimi-k31 kimi-linear", Windows::kNone, Recurrence::kWithoutHeads, RecurrentState::kKimiDelta},
  {"lfm2",                               Windows::kAll,  Recurrence::kWithoutHeads,    RecurrentState::kShortConvolution},
  {"lfm2moe",                            Windows::kNone, Recurrence::kWithoutHeads,    RecurrentState::kShortConvolution},
  {"lfm3",                          Windows::kByPattern, Recurrence::kWithoutHeads,    RecurrentState::kShortConvolution},
  {"nemotron_h nemotron_h_moe",          Windows::kNone, Recurrence::kOneMixer},
  {"clover_moe qwen35 qwen35moe qwen3next zonos3", Windows::kNone, Recurrence::kByInterval},
  {"minimax-01",                         Windows::kNone, Recurrence::kByInterval,      RecurrentState::kLinearAttention},
};
// clang-format on

constexpr std::string_view kWithoutCache =
    "bert dream eurobert gemma-embedding jina-bert-v2 jina-bert-v3 llada llada-moe modern-bert "
    "neo-bert nomic-bert nomic-bert-moe rnd1";
/// These have latent attention if they have the keys for it. Older files have plain heads.
constexpr std::string_view kMayBeLatent =
    "bailingmoe3 deepseek2 deepseek32 glm-dsa hy_v4 kimi-k3 kimi-k31 kimi-linear mistral-large4 "
    "mistral4 xing4_0";
constexpr std::string_view kWithIndexer =
    "deepseek32 glm-dsa hy_v4 kimi-k31 minimax-m3 mistral-large4";

constexpr std::string_view kWindowPatternKey = "attention.sliding_window_pattern";
/// llama.cpp's limit.
constexpr double kMostCachedLayers = 512;

class CacheReader {
 public:
  explicit CacheReader(const Metadata& metadata)
      : metadata_(metadata), architecture_(architecture_of(metadata)) {}

  CacheLayout read() const {
    if (has_word(kWithoutCache, architecture_)) return {};
    const auto* row = std::ranges::find_if(
        kCacheRows, [&](const CacheRow& each) { return is(each.architectures); });
    if (row == std::end(kCacheRows)) {
      throw Error(ErrorCode::kUnsupported,
                  architecture_.empty()
                      ? "the memory of a model that names no architecture cannot be estimated"
                      : fmt::format("the memory of the architecture \"{}\" cannot be estimated",
                                    architecture_));
    }
    if (is("lfm2 lfm3") && count("attention.causal") == 0.0 &&
        (is("lfm3") || count("decision.block_count").value_or(0) > 0)) {
      return {};
    }

    CacheLayout layout;
    layout.window = row->windows == Windows::kNone ? 0 : window();
    layout.is_latent = is(kMayBeLatent) && count("attention.key_length_mla").value_or(0) > 0;
    layout.has_flash_attention = !is("grok");
    const double stored = needed("block_count") - count("nextn_predict_layers").value_or(0);
    const double passes = is("nanbeige") ? count("num_loops").value_or(1) : 1;
    if (std::min(stored, passes) < 1 || stored * passes > kMostCachedLayers) {
      throw bad_key("block_count", "is no number of layers that llama.cpp runs");
    }
    for (std::size_t i = 0; i < static_cast<std::size_t>(stored * passes); ++i) {
      layout.layers.push_back(layer_of_row(*row, layout, i % static_cast<std::size_t>(stored)));
    }
    layout.score_bytes = score_bytes(layout);
    layout.streams = streams();
    return layout;
  }

 private:
  bool is(std::string_view architectures) const { return has_word(architectures, architecture_); }

  Error bad_key(std::string_view end, std::string_view fault) const {
    return {ErrorCode::kMalformed,
            fmt::format("the key {}.{} {}, so the memory cannot be estimated", architecture_, end,
                        fault)};
  }

  /// The key's value, or this layer's if it has one for each. A truth value counts as 0 or 1.
  std::optional<double> count(std::string_view end, std::size_t layer = 0) const {
    const Value* found = find_own_key(metadata_, end);
    if (found == nullptr) return std::nullopt;
    const bool is_array = found->type() == ValueType::kArray;
    if (is_array && layer >= found->size()) throw bad_key(end, "lacks a value for each layer");
    const Value value = is_array ? (*found)[layer] : *found;
    if (value.type() == ValueType::kBool) return value.as<bool>() ? 1 : 0;
    if (!value.is_integer() || value.as<double>() < 0 || value.as<double>() > UINT32_MAX) {
      throw bad_key(end, "is no count");
    }
    return value.as<double>();
  }

  double needed(std::string_view end, std::size_t layer = 0) const {
    if (const auto value = count(end, layer)) return *value;
    throw bad_key(end, "is missing");
  }

  double window() const {
    const std::optional<double> given = count("attention.sliding_window");
    if (is("llama4")) return given == 0.0 ? 0 : 8192;
    if (is("smallthinker")) return given.value_or(0) > 0 ? 4096 : 0;
    if (is("exaone4") && needed("block_count") - count("nextn_predict_layers").value_or(0) != 64)
      return 0;
    return given.value_or(is("exaone4 gemma2") ? 4096 : 0);
  }

  /// Whether the layer is one of those between the layers of full attention.
  bool is_between_full(std::string_view period_key, std::size_t layer) const {
    const std::vector<LayerPeriod> periods = layer_periods(metadata_);
    const auto period = std::ranges::find(periods, period_key, &LayerPeriod::key);
    if (period != periods.end()) return !period->picks(layer);
    return count(period_key) == 0.0;
  }

  bool has_window(Windows windows, std::size_t layer) const {
    if (windows == Windows::kAll) return true;
    const Value* pattern = find_own_key(metadata_, kWindowPatternKey);
    if (pattern == nullptr || pattern->type() != ValueType::kArray) {
      return is_between_full(kWindowPatternKey, layer);
    }
    return layer < pattern->size() && needed(kWindowPatternKey, layer) > 0;
  }

  bool is_recurrent(Recurrence recurrence, double heads, std::size_t layer) const {
    if (recurrence == Recurrence::kByInterval) {
      const std::optional<double> listed = count("attention.recurrent_layers", layer);
      return listed ? *listed > 0 : is_between_full("full_attention_interval", layer);
    }
    if (recurrence == Recurrence::kWithoutHeads || recurrence == Recurrence::kOneMixer)
      return heads == 0;
    return recurrence != Recurrence::kNone;
  }

  /// `end` is "attention.key_length" or "attention.value_length".
  double head_length(const std::string& end, bool has_window) const {
    if (const auto length = has_window ? count(end + "_swa") : std::nullopt) return *length;
    if (const auto length = count(end)) return *length;
    const double heads = count("attention.head_count").value_or(0);
    return heads > 0 ? std::floor(needed("embedding_length") / heads) : 0;
  }

  double state_values(RecurrentState state, const LayerCache& attention) const {
    const auto before_last = [&](std::string_view end) { return std::max(needed(end) - 1, 0.0); };
    const double heads = count("attention.head_count").value_or(0);
    switch (state) {
      case RecurrentState::kShortConvolution:
        return needed("embedding_length") * before_last("shortconv.l_cache");
      case RecurrentState::kKimiDelta: {
        const double length = needed("kda.head_dim");
        return heads * length * (length + 3 * before_last("ssm.conv_kernel"));
      }
      case RecurrentState::kLinearAttention:
        return heads * attention.key_length * attention.key_length;
      case RecurrentState::kConvolvedKeys:
        return 2 * before_last("ssm.conv_kernel") * (heads + attention.heads) *
                   attention.key_length +
               attention.heads * attention.value_length / 2;
      case RecurrentState::kRwkv:
        return needed("embedding_length") *
               (needed("wkv.head_size") + count("token_shift_count").value_or(2));
      case RecurrentState::kStateSpace:
        break;
    }
    const double inner = needed("ssm.inner_size");
    const double size = needed("ssm.state_size");
    const double groups = is("jamba mamba") ? 0 : count("ssm.group_count").value_or(0);
    return inner * size + before_last("ssm.conv_kernel") * (inner + 2 * groups * size);
  }

  bool shares_another_cache(std::size_t layer) const {
    const auto number = static_cast<double>(layer);
    if (is("mistral-large4"))
      return count("attention.kv_source_map", layer).value_or(number) != number;
    if (is("gemma3n")) return layer >= 20;
    return is("gemma4") &&
           number >= needed("block_count") - count("attention.shared_kv_layers").value_or(0);
  }

  double index_length(const LayerCache& cache, std::size_t layer) const {
    if (!is(kWithIndexer) || count("attention.indexer.top_k").value_or(0) == 0) return 0;
    const bool is_dense = is("minimax-m3") && static_cast<double>(layer) <
                                                  count("leading_dense_block_count").value_or(0);
    const bool has_own =
        is("deepseek32") || count("attention.indexer.types", layer).value_or(is_dense ? 0 : 1) > 0;
    return has_own ? needed("attention.indexer.key_length") + cache.value_length : 0;
  }

  LayerCache layer_of_row(const CacheRow& row, const CacheLayout& layout, std::size_t layer) const {
    LayerCache cache;
    if (row.recurrence == Recurrence::kAll) return {.state_values = state_values(row.state, cache)};
    if (row.recurrence == Recurrence::kOneMixer &&
        count("feed_forward_length", layer).value_or(0) > 0) {
      return cache;
    }
    cache.has_window = layout.window > 0 && has_window(row.windows, layer);
    const std::optional<double> key_heads = count("attention.head_count_kv", layer);
    cache.heads = key_heads ? *key_heads : needed("attention.head_count", layer);
    cache.key_length = head_length("attention.key_length", cache.has_window);
    if (!layout.is_latent)
      cache.value_length = head_length("attention.value_length", cache.has_window);
    if (is_recurrent(row.recurrence, cache.heads, layer)) {
      cache.state_values = state_values(row.state, cache);
      if (row.recurrence != Recurrence::kBesideAttention)
        return {.state_values = cache.state_values};
    }
    cache.index_length = index_length(cache, layer);
    if (shares_another_cache(layer)) cache.heads = 0;
    return cache;
  }

  double streams() const {
    if (is("gemma3n")) return 4;
    if (is("minimax-01 zonos3")) return 2;
    // With attention over residuals, the output of each earlier block of layers stays.
    const double block = count("attn_res.block_size").value_or(0);
    if (block > 0) return 1 + std::ceil(needed("block_count") / block) / 2;
    return std::max(count("hyper_connection.count").value_or(1), 1.0);
  }

  /// Measured on llama.cpp's buffers for the CPU.
  double score_bytes(const CacheLayout& layout) const {
    if (!layout.has_flash_attention) return 4 * needed("attention.head_count") + 2;
    if (std::ranges::any_of(layout.layers, &LayerCache::index_length)) {
      // MiniMax scores with each head of its indexer, and the others sum over theirs at once.
      return 16 + (is("minimax-m3") ? 8 * needed("attention.indexer.head_count") : 0);
    }
    // The layers that share a cache get masks of their own.
    return is("gemma4") && count("attention.shared_kv_layers").value_or(0) > 0 ? 4 : 0;
  }

  const Metadata& metadata_;
  std::string architecture_;
};

}  // namespace

CacheLayout cache_layout(const Metadata& metadata) { return CacheReader(metadata).read(); }

}  // namespace quantmill
