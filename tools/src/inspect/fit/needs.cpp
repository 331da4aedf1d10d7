#include "inspect/fit/needs.h"

#include <algorithm>
#include <iterator>

#include "text/word_list.h"

namespace quantmill {
namespace {

struct NeedBundle {
  std::string_view name;
  std::string_view tensors;
};

constexpr NeedBundle kNeedBundles[] = {
    {"BLOCK", "attn_norm attn_output ffn_norm"},
    {"BIASED_BLOCK", "attn_norm+ attn_output+ ffn_down+ ffn_norm+"},
    {"QK_NORMS", "attn_k_norm attn_q_norm"},
    {"POST_NORMS", "post_attention_norm post_ffw_norm"},
    {"EXPERTS", "ffn_down_exps ffn_gate_exps"},
    {"LATENT", "attn_k_b attn_kv_a_mqa attn_q_b"},
    {"HYPER", "hc_attn_base hc_attn_fn hc_attn_scale hc_ffn_base hc_ffn_fn hc_ffn_scale"},
    {"OUTPUT_HYPER", "output_hc_base output_hc_fn output_hc_scale"},
    {"UNTIED", "output output_norm"},
    {"TIME_MIX", "time_mix_key time_mix_output time_mix_receptance time_mix_value"},
    {"MAMBA", "ssm_a ssm_d ssm_in ssm_out"},
};

/// A word is a bundle or a tensor, and "+" adds the tensor's bias. What kCompanions derive from
/// these is left out, and so is the token embedding.
struct NeedRow {
  std::string_view architectures;
  std::string_view once;
  std::string_view in_each_layer;
};

/// Architectures that share or reorder layers, have two stacks, or lean on another model have no
/// row.
constexpr NeedRow kNeedRows[] = {
    {"afmoe", "output_norm", "BLOCK QK_NORMS POST_NORMS attn_gate"},
    {"apertus", "UNTIED", "BLOCK QK_NORMS ffn_down"},
    {"arcee chatglm dream eurobert exaone gemma llada mpt phi3 qwen2 qwen2vl smollm3",
     "output_norm", "BLOCK ffn_down"},
    {"arctic", "output_norm", "BLOCK ffn_down ffn_down_exps ffn_norm_exps"},
    {"arwkv7", "UNTIED", "TIME_MIX attn_norm ffn_down ffn_norm"},
    {"baichuan internlm2 xverse", "UNTIED", "BLOCK ffn_down"},
    {"bailingmoe", "UNTIED", "BLOCK EXPERTS ffn_down_shexp"},
    {"bailingmoe2 dots1 exaone-moe mellum minimax-m3", "UNTIED", "BLOCK QK_NORMS"},
    {"bailingmoe3 jamba", "output_norm", "attn_norm ffn_norm"},
    {"beam", "output_norm", "BLOCK QK_NORMS POST_NORMS attn_gate+"},
    {"bert", "position_embd token_embd_norm+",
     "attn_output attn_output_norm+ ffn_down layer_output_norm+"},
    {"bitnet", "output_norm", "BLOCK attn_sub_norm ffn_down ffn_sub_norm"},
    {"bloom", "output_norm+ token_embd_norm+", "BIASED_BLOCK attn_qkv+ ffn_up+"},
    {"chameleon hunyuan-dense hunyuan_vl maincoder openelm qwen3 qwen3vl sensenova_u1",
     "output_norm", "BLOCK QK_NORMS ffn_down"},
    {"clover_moe", "output_norm", "attn_norm ffn_down_exps post_attention_norm"},
    {"codeshell", "output output_norm+", "BIASED_BLOCK ffn_up+"},
    {"cogvlm", "output_norm",
     "BLOCK ffn_down vis_attn_output vis_attn_qkv vis_down vis_gate vis_up"},
    {"cohere2 command-r", "output_norm", "attn_norm attn_output ffn_down"},
    {"cohere2moe", "output_norm", "attn_norm attn_output"},
    {"dbrx", "UNTIED", "EXPERTS attn_norm attn_output attn_output_norm"},
    {"deci", "output_norm", ""},
    {"hy_v3", "output_norm", "BLOCK QK_NORMS"},
    {"deepseek deepseek2-ocr ernie4_5 ernie4_5-moe granite granitemoe k2-horizon llama llama-embed "
     "llama4 minicpm mistral3 paddleocr refact",
     "output_norm", "BLOCK"},
    {"deepseek2 mistral4", "output_norm", "BLOCK attn_kv_a_mqa"},
    {"deepseek32", "output_norm",
     "BLOCK LATENT indexer.attn_k indexer.attn_q_b indexer.k_norm+ indexer.proj"},
    {"deepseek4", "OUTPUT_HYPER UNTIED",
     "EXPERTS HYPER attn_kv attn_norm attn_output_b attn_q_b attn_sinks ffn_down_shexp ffn_norm"},
    {"deepseek41", "UNTIED",
     "EXPERTS HYPER attn_kv attn_norm attn_output_b attn_q_b attn_sinks exp_probs_b.bias "
     "ffn_down_shexp ffn_norm"},
    {"domynedge", "output_norm", "BLOCK POST_NORMS attn_k_norm ffn_down"},
    {"dots3note", "output_norm", "BLOCK LATENT attn_gate attn_k_norm"},
    {"exaone4", "output_norm", "QK_NORMS POST_NORMS attn_output ffn_down"},
    {"falcon", "output_norm+", "attn_norm+ attn_output ffn_down"},
    {"falcon-h1", "output_norm", "BLOCK MAMBA ffn_down ssm_conv1d ssm_dt.bias"},
    {"flint", "UNTIED", "BLOCK QK_NORMS attn_sinks"},
    {"gemma-embedding gemma3 plamo3", "output_norm", "BLOCK QK_NORMS POST_NORMS ffn_down"},
    {"gemma-embedding2", "UNTIED per_layer_model_proj per_layer_proj_norm",
     "BLOCK QK_NORMS POST_NORMS ffn_down inp_gate layer_output_scale post_norm proj"},
    {"gemma2 glm4", "output_norm", "BLOCK POST_NORMS ffn_down"},
    {"gemma3n",
     "altup_proj altup_unembd_proj output_norm per_layer_model_proj per_layer_proj_norm "
     "per_layer_token_embd",
     "BLOCK QK_NORMS POST_NORMS altup_correct_coef altup_correct_scale altup_predict_coef "
     "altup_router altup_router_norm ffn_down inp_gate laurel_l laurel_post_norm laurel_r "
     "post_norm proj"},
    {"gemma4", "output_norm", "BLOCK POST_NORMS attn_q_norm ffn_down"},
    {"glm-dsa xing4_0", "output_norm", "BLOCK LATENT"},
    {"glm4moe", "output_norm", "attn_norm attn_output post_attention_norm"},
    {"glm5-next kimi-k3 kimi-k31 kimi-linear", "UNTIED", "attn_norm ffn_norm"},
    {"gpt-oss", "UNTIED",
     "attn_norm attn_output+ attn_sinks ffn_down_exps+ ffn_gate_exps+ ffn_gate_inp+ ffn_up_exps+ "
     "post_attention_norm"},
    {"gpt2 starcoder", "output_norm+ position_embd", "BIASED_BLOCK attn_qkv+ ffn_up+"},
    {"gptneox", "output output_norm+", "BIASED_BLOCK attn_qkv+ ffn_up+"},
    {"granite_swa", "output_norm", "BLOCK attn_sinks"},
    {"granitehybrid nemotron_h nemotron_h_moe", "output_norm", "attn_norm"},
    {"grok", "output_norm", "BLOCK attn_output_norm ffn_down_exps"},
    {"grovemoe", "output_norm",
     "BLOCK QK_NORMS EXPERTS ffn_down_chexps ffn_gate_chexps ffn_up_chexps"},
    {"hunyuan-moe", "output_norm", "BLOCK QK_NORMS EXPERTS ffn_down_shexp"},
    {"hy_v4", "OUTPUT_HYPER UNTIED", "BLOCK LATENT HYPER attn_gate attn_sinks"},
    {"jais", "output output_norm+", "BIASED_BLOCK attn_qkv+ ffn_gate+ ffn_up+"},
    {"jais2", "output_norm+", "BIASED_BLOCK ffn_up+"},
    {"jina-bert-v2", "token_embd_norm+ token_types",
     "attn_output+ attn_output_norm+ ffn_down+ layer_output_norm+"},
    {"jina-bert-v3 nomic-bert", "token_embd_norm+",
     "attn_output attn_output_norm+ ffn_down layer_output_norm+"},
    {"kolibri1", "UNTIED", "BLOCK QK_NORMS POST_NORMS EXPERTS exp_probs_b.bias ffn_down_shexp"},
    {"laguna", "output_norm", "BLOCK QK_NORMS attn_gate"},
    {"lfm2 lfm2moe", "token_embd_norm", "attn_norm ffn_norm"},
    {"lfm3", "output_norm", "attn_norm ffn_down ffn_norm"},
    {"limite", "value_embd", "attn_output attn_resid_scale ffn_down ffn_resid_scale"},
    {"llada-moe maple olmoe", "UNTIED", "BLOCK QK_NORMS EXPERTS"},
    {"maion-coder", "UNTIED", "BLOCK QK_NORMS POST_NORMS"},
    {"mamba", "output_norm", "MAMBA attn_norm ssm_conv1d+ ssm_dt+ ssm_x"},
    {"mamba2", "output_norm", "MAMBA attn_norm ssm_conv1d+ ssm_dt.bias ssm_norm"},
    {"mimo2 step35", "UNTIED", "BLOCK"},
    {"minicpm3", "output_norm", "BLOCK attn_kv_a_mqa attn_kv_b attn_q_b ffn_down"},
    {"minimax-01", "output_norm", "BLOCK ffn_down_exps"},
    {"minimax-m2", "UNTIED", "BLOCK QK_NORMS EXPERTS exp_probs_b.bias"},
    {"mistral-large4", "UNTIED", "BLOCK attn_k_b attn_ssmax+"},
    {"modern-bert", "output_norm token_embd_norm", "attn_output ffn_down ffn_norm"},
    {"muse-glimmer", "UNTIED", "BLOCK QK_NORMS POST_NORMS attn_gate ffn_down"},
    {"muse-spark", "UNTIED",
     "BLOCK QK_NORMS EXPERTS attn_gate attn_resid_alpha attn_resid_beta exp_probs_b.bias "
     "ffn_latent_down ffn_latent_up ffn_post_exp_norm ffn_pre_exp_norm ffn_resid_alpha "
     "ffn_resid_beta post_ffw_norm"},
    {"nemotron orion", "output output_norm+", "attn_norm+ attn_output ffn_down ffn_norm+"},
    {"neo-bert", "enc.output_norm", "BLOCK ffn_down"},
    {"nomic-bert-moe", "token_embd_norm+", "attn_output attn_output_norm+ layer_output_norm+"},
    {"olmo", "", "attn_output ffn_down"},
    {"olmo2", "UNTIED", "QK_NORMS POST_NORMS attn_output ffn_down"},
    {"pangu-embedded", "output_norm", "attn_norm attn_output+ ffn_down ffn_norm"},
    {"phi2", "output+ output_norm+", "attn_norm+ attn_output+ ffn_down+ ffn_up+"},
    {"phimoe", "output+ output_norm+", "EXPERTS attn_norm+ attn_output+ ffn_norm+"},
    {"plamo", "UNTIED", "attn_norm attn_output ffn_down"},
    {"plamo2", "output_norm", "POST_NORMS attn_norm ffn_down ffn_norm"},
    {"plm", "output_norm", "BLOCK attn_kv_a_mqa attn_kv_b ffn_down"},
    {"qwen", "UNTIED", "BLOCK attn_qkv+ ffn_down"},
    {"qwen2moe", "UNTIED", "BLOCK EXPERTS ffn_down_shexp ffn_gate_inp_shexp"},
    {"qwen35", "output_norm", "attn_norm ffn_down post_attention_norm"},
    {"qwen35moe qwen3next", "output_norm",
     "attn_norm ffn_down_exps ffn_down_shexp ffn_gate_inp_shexp post_attention_norm"},
    {"qwen3moe qwen3vlmoe rnd1", "output_norm", "BLOCK QK_NORMS EXPERTS"},
    {"qwen4exp", "output_hc_down output_hc_up", ""},
    {"rwkv6", "output output_norm+ token_embd_norm+",
     "TIME_MIX attn_norm+ attn_norm_2+ channel_mix_key channel_mix_receptance channel_mix_value "
     "time_mix_first time_mix_gate time_mix_ln+"},
    {"rwkv6qwen2", "UNTIED", "TIME_MIX attn_norm ffn_down ffn_norm time_mix_gate"},
    {"rwkv7", "output output_norm+ token_embd_norm+",
     "TIME_MIX attn_norm+ attn_norm_2+ channel_mix_key channel_mix_value time_mix_ln+"},
    {"seed_oss", "output_norm", "attn_norm attn_output ffn_down post_attention_norm"},
    {"smallthinker", "output_norm", "BLOCK EXPERTS"},
    {"spark2_5", "output_norm", "BLOCK attn_gate ffn_down"},
    {"stablelm", "output output_norm+", "attn_norm+ attn_output ffn_down"},
    {"starcoder2", "output_norm+", "BIASED_BLOCK"},
    {"talkie", "output", "attn_output attn_q_norm ffn_down layer_output_scale"},
};

constexpr std::string_view kUngated =
    "apertus arcee bert bloom chatglm codeshell falcon glm4 gpt2 gptneox grok jais2 jina-bert-v2 "
    "jina-bert-v3 lfm2 modern-bert mpt nemotron nemotron_h nemotron_h_moe neo-bert nomic-bert-moe "
    "phi2 phi3 plamo2 plamo3 plm starcoder starcoder2";

constexpr Companions kCompanions[] = {
    {"attn_output", "attn_q|attn_qkv|attn_q_b", "deci"},
    {"attn_q", "attn_output attn_k|attn_kv_a_mqa|attn_k_b", "gemma4"},
    {"attn_k", "attn_q attn_v", "gemma4 k2-horizon"},
    {"attn_v", "attn_k"},
    {"attn_qkv", "attn_output|ssm_out"},
    {"attn_q_a", "attn_q_b"},
    {"attn_q_b", "attn_output|attn_output_b attn_q_a ?attn_q_a_norm"},
    {"attn_kv_a_mqa", "attn_output attn_kv_a_norm attn_kv_b|attn_k_b"},
    {"attn_kv_a_norm", "attn_kv_a_mqa|attn_kv"},
    {"attn_k_b", "attn_v_b"},
    {"attn_v_b", "attn_k_b"},
    {"attn_q_norm", "attn_k_norm", "gemma4 talkie"},
    {"attn_k_norm", "attn_q_norm", "domynedge dots3note mpt"},
    {"ffn_down", "ffn_up"},
    {"ffn_up", "ffn_down"},
    {"ffn_up", "ffn_gate", kUngated},
    {"ffn_gate", "ffn_up"},
    {"ffn_gate_inp", "ffn_down_exps"},
    {"ffn_down_exps", "ffn_gate_inp ffn_up_exps|ffn_gate_up_exps"},
    {"ffn_up_exps", "ffn_down_exps ?ffn_gate_exps"},
    {"ffn_up_exps", "ffn_gate_exps",
     "arctic ernie4_5 ernie4_5-moe granite granitehybrid granitemoe grok llama llama-embed mimo2 "
     "minicpm minimax-01 mistral3 nemotron_h nemotron_h_moe nomic-bert-moe paddleocr refact "
     "step35"},
    {"ffn_down_exps", "?exp_probs_b.bias", "deepseek4"},
    {"ffn_norm", "ffn_down|ffn_down_exps"},
    {"ffn_down_shexp", "ffn_up_shexp"},
    {"ffn_up_shexp", "ffn_down_shexp ffn_gate_shexp", "granite_swa nemotron_h nemotron_h_moe"},
    {"ssm_conv1d", "ssm_out ssm_a ssm_dt.bias"},
    {"ssm_out",
     "ssm_conv1d ?ssm_in ?ssm_d ?ssm_x ?ssm_norm ?ssm_alpha ?ssm_beta ?ssm_ba ?attn_qkv "
     "?attn_gate"},
    {"ssm_conv1d_q", "ssm_conv1d_k ssm_conv1d_v ssm_a ssm_dt.bias ssm_beta ssm_norm"},
    {"ssm_conv1d_k", "ssm_conv1d_q"},
    {"shortconv.conv", "shortconv.in_proj shortconv.out_proj"},
    {"shortconv.in_proj", "shortconv.conv"},
};

/// These count heads in their own way, have two kinds of attention, or give a query a gate.
constexpr std::string_view kOwnHeads =
    "bailingmoe bailingmoe3 clover_moe deepseek2 deepseek2-ocr deepseek32 domynedge dots1 "
    "dots3note glm-dsa glm5-next hy_v4 kimi-k3 kimi-k31 kimi-linear minicpm3 mistral-large4 "
    "mistral4 plamo2 plm qwen4exp xing4_0";

constexpr Axis kAxes[] = {
    {"token_embd output", 1, Extent::kVocabulary, "gemma-embedding2 qwen3vl"},
    {"token_embd output output_norm attn_norm ffn_norm attn_q attn_k attn_v attn_qkv attn_q_a "
     "attn_kv_a_mqa ffn_gate ffn_up ffn_gate_inp",
     0, Extent::kEmbedding},
    {"attn_output ffn_down", 1, Extent::kEmbedding},
    {"ffn_down", 0, Extent::kFeedForward, "arctic qwen"},
    {"ffn_gate", 1, Extent::kFeedForward, "arctic qwen"},
    {"attn_q", 1, Extent::kQueries, kOwnHeads, "qwen35 qwen35moe qwen3next"},
    {"attn_k", 1, Extent::kKeys, kOwnHeads},
    {"attn_v", 1, Extent::kValues, kOwnHeads},
    {"attn_output", 0, Extent::kAttended, kOwnHeads},
    {"attn_qkv", 1, Extent::kFused,
     "lfm2 minimax-01 cogvlm plamo2 clover_moe qwen35 qwen35moe qwen3next qwen4exp"},
    {"ffn_gate_inp", 1, Extent::kExperts, "nemotron_h nemotron_h_moe"},
    {"ffn_gate_exps ffn_up_exps ffn_down_exps ffn_gate_up_exps", 2, Extent::kExperts,
     "nemotron_h nemotron_h_moe"},
};

void add_needed(std::string_view words, std::vector<std::string>& names) {
  for (std::string_view word : words_of(words)) {
    const NeedBundle* bundle = std::ranges::find(kNeedBundles, word, &NeedBundle::name);
    if (bundle != std::end(kNeedBundles)) {
      add_needed(bundle->tensors, names);
    } else if (word.ends_with('+')) {
      word.remove_suffix(1);
      names.insert(names.end(), {std::string(word), std::string(word) + ".bias"});
    } else {
      names.emplace_back(word);
    }
  }
}

}  // namespace

std::optional<Needs> needs_of(std::string_view architecture) {
  for (const NeedRow& row : kNeedRows) {
    if (!has_word(row.architectures, architecture)) continue;
    Needs needs;
    // Its output matrix may stand in for the embedding.
    if (architecture != "codeshell") needs.once.emplace_back("token_embd");
    add_needed(row.once, needs.once);
    add_needed(row.in_each_layer, needs.in_each_layer);
    const auto applies = [&](const auto& rule) { return !has_word(rule.except, architecture); };
    std::ranges::copy_if(kCompanions, std::back_inserter(needs.companions), applies);
    std::ranges::copy_if(kAxes, std::back_inserter(needs.axes), applies);
    return needs;
  }
  return std::nullopt;
}

}  // namespace quantmill
