#include "convert/families/common.h"

namespace quantmill::family {

Part sizes() {
  return {
      .settings = {{"Layers", "num_hidden_layers"},
                   {"Hidden", "hidden_size"},
                   {"Ff", "intermediate_size"},
                   {"Heads", "num_attention_heads"},
                   {"KvHeads", "num_key_value_heads"},
                   {"Head", "head_dim"},
                   {"Vocab", "vocab_size"},
                   {"Context", "max_position_embeddings"},
                   {"Tied", "!Untied && (tie_word_embeddings || Headless)"},
                   {"IgnoredWindow", "0"},
                   {"num_key_value_heads", "Heads"},
                   {"head_dim", "Hidden / Heads"},
                   {"vocab_size", "EmbeddingRows"},
                   {"tie_word_embeddings", "0"},
                   {"is_causal", "1"},
                   {"rope_theta", "10000"},
                   {"partial_rotary_factor", "1"}},
      .keys = {{"embedding_length", "Hidden"},
               {"feed_forward_length", "Ff", Key::kCounts},
               {"attention.head_count", "Heads"},
               {"attention.head_count_kv", "KvHeads", Key::kCounts},
               {"attention.key_length", "Head"},
               {"attention.value_length", "Head"}},
      .limits = {{"num_key_value_heads", "KvHeads > 0 && Heads % KvHeads == 0",
                  "needs a number that divides num_attention_heads"},
                 {"per_layer_config", "!Count['per_layer_config']", "has layers of one shape"},
                 {"is_causal", "is_causal", "attends only to earlier tokens"}},
      .dropped = {"rotary_emb.inv_freq"},
  };
}

Part decoder() {
  return {
      .settings = {{"NormOffset", "0"},
                   {"OwnOutput", "Has['lm_head.weight'] || !Tied"},
                   {"NeedsOutput", "0"},
                   {"Sparse", "0"},
                   {"hidden_act", "'silu'"},
                   {"rms_norm_eps", "1e-6"}},
      .keys = {{"attention.layer_norm_rms_epsilon", "rms_norm_eps", Key::kF32}},
      .limits = {{"hidden_act", "hidden_act == 'silu' || hidden_act == 'swish'", "computes SiLU"}},
      .model = {{"embed_tokens.weight", "token_embd.weight", "Vocab, Hidden"},
                {"norm.weight", "output_norm.weight", "Hidden", "add(NormOffset)"},
                {.from = "lm_head.weight",
                 .to = "output.weight",
                 .shape = "Vocab, Hidden",
                 .when = "OwnOutput"},
                {.from = "embed_tokens.weight",
                 .to = "output.weight",
                 .shape = "Vocab, Hidden",
                 .when = "!OwnOutput && NeedsOutput"}},
  };
}

Part pre_norms() {
  return {.layer = {
              {"input_layernorm.weight", "attn_norm.weight", "Hidden"},
              {"post_attention_layernorm.weight", "ffn_norm.weight", "Hidden"},
          }};
}

Part pre_norms_renamed() {
  return {.layer = {
              {"input_layernorm.weight", "attn_norm.weight", "Hidden", "add(NormOffset)"},
              {"post_attention_layernorm.weight", "post_attention_norm.weight", "Hidden",
               "add(NormOffset)"},
          }};
}

Part post_norms() {
  return {.layer = {
              {"post_attention_layernorm.weight", "post_attention_norm.weight", "Hidden",
               "add(NormOffset)"},
              {"post_feedforward_layernorm.weight", "post_ffw_norm.weight", "Hidden",
               "add(NormOffset)"},
          }};
}

Part attention() {
  return {
      .settings = {{"Halves", "1"},
                   {"Queries", "Heads * Head"},
                   {"QkvBias", "attention_bias"},
                   {"OutputBias", "0"},
                   {"attention_bias", "0"}},
      .limits = {{"attention_bias", "!attention_bias", "has no bias after attention"}},
      .layer = {{"self_attn.q_proj.weight", "attn_q.weight", "Queries, Hidden",
                 "regroup(0, Halves, Head / Halves, Heads)", "QkvBias"},
                {"self_attn.k_proj.weight", "attn_k.weight", "KvHeads * Head, Hidden",
                 "regroup(0, Halves, Head / Halves, KvHeads)", "QkvBias"},
                {"self_attn.v_proj.weight", "attn_v.weight", "KvHeads * Head, Hidden", "",
                 "QkvBias"},
                {"self_attn.o_proj.weight", "attn_output.weight", "Hidden, Heads * Head", "",
                 "OutputBias"}},
  };
}

Part head_norms() {
  return {.layer = {
              {"self_attn.q_norm.weight", "attn_q_norm.weight", "Head", "add(NormOffset)"},
              {"self_attn.k_norm.weight", "attn_k_norm.weight", "Head", "add(NormOffset)"},
          }};
}

Part sliding_layers() {
  return {
      .settings = {{"Sliding", "layer_types == 'sliding_attention'"},
                   {"layer_types", "(Layer + 1) % Period ? 'sliding_attention' : 'full_attention'"},
                   {"sliding_window", "4096", "0"}},
      .keys = {{"attention.sliding_window", "sliding_window"},
               {"attention.sliding_window_pattern", "Sliding", Key::kPeriod}},
      .limits = {{"layer_types", "Sliding[0] && (Sliding || layer_types == 'full_attention')",
                  "needs sliding layers first, and full ones between them"},
                 {"sliding_window", "sliding_window > 0", "needs a window"}},
  };
}

Part dense() {
  return {
      .settings = {{"FfBias", "0"}, {"mlp_bias", "0"}},
      .limits = {{"mlp_bias", "!mlp_bias || FfBias", "has no such biases"}},
      .layer = {{"mlp.gate_proj.weight", "ffn_gate.weight", "Ff, Hidden", "", "FfBias"},
                {"mlp.up_proj.weight", "ffn_up.weight", "Ff, Hidden", "", "FfBias"},
                {"mlp.down_proj.weight", "ffn_down.weight", "Hidden, Ff", "", "FfBias"}},
      .when = "!Sparse",
  };
}

Part router() {
  return {
      .settings = {{"Sparse", "1"},
                   {"Experts", "num_local_experts"},
                   {"Used", "num_experts_per_tok"},
                   {"ExpertFf", "moe_intermediate_size"},
                   {"num_local_experts", "num_experts"}},
      .keys = {{"expert_count", "Experts"},
               {"expert_used_count", "Used"},
               {"expert_feed_forward_length", "ExpertFf"}},
      .layer = {{"mlp.gate.weight", "ffn_gate_inp.weight", "Experts, Hidden"}},
      .when = "Sparse",
  };
}

Part experts() {
  constexpr std::string_view kFused = "Has['gate_up_proj'] || Has['down_proj']";
  constexpr std::string_view kApart = "!Has['gate_up_proj'] && !Has['down_proj']";
  return {
      .layer = {{"#.gate_proj.weight", "ffn_gate_exps.weight", "ExpertFf, Hidden", "", "0", kApart},
                {"#.up_proj.weight", "ffn_up_exps.weight", "ExpertFf, Hidden", "", "0", kApart},
                {"#.down_proj.weight", "ffn_down_exps.weight", "Hidden, ExpertFf", "", "0", kApart},
                {"gate_up_proj", "ffn_gate_exps.weight", "Experts, 2 * ExpertFf, Hidden",
                 "slice(1, 0, ExpertFf)", "0", kFused},
                {"gate_up_proj", "ffn_up_exps.weight", "Experts, 2 * ExpertFf, Hidden",
                 "slice(1, ExpertFf, ExpertFf)", "0", kFused},
                {"down_proj", "ffn_down_exps.weight", "Experts, Hidden, ExpertFf", "", "0",
                 kFused}},
      .when = "Sparse",
      .module = "mlp.experts.",
  };
}

Part only_where(std::string_view formula, Part part, std::string_view module) {
  part.when = formula;
  if (!module.empty()) part.module = module;
  return part;
}

}  // namespace quantmill::family
