// Llama, and the families that differ from it in details: Mistral, Mixtral, SmolLM3, Granite, Phi-3
// and OLMo.
#include "convert/families/common.h"
#include "convert/families/families.h"

namespace quantmill::family {

std::vector<Family> llama_families() {
  const Rope every_kind{.divisors = true, .long_factors = true};

  const Part llama{
      .settings = {{"Halves", "2"},
                   {"OutputBias", "attention_bias"},
                   {"FfBias", "mlp_bias"},
                   {"hidden_size", "4096"},
                   {"intermediate_size", "11008"},
                   {"num_hidden_layers", "32"},
                   {"num_attention_heads", "32"},
                   {"max_position_embeddings", "2048"}},
      .limits = {{"attention_bias", "1", ""}},
  };

  const Part mistral{.settings = {{"IgnoredWindow", "sliding_window"},
                                  {"sliding_window", "4096", "0"},
                                  {"intermediate_size", "14336"},
                                  {"num_key_value_heads", "8", "Heads"},
                                  {"max_position_embeddings", "131072"}}};

  const Part eight_experts{
      .settings = {{"ExpertFf", "Ff"}, {"num_experts", "8"}, {"num_experts_per_tok", "2"}}};
  // Transformers 5 can also save the experts of Mixtral and Granite under the common names.
  const Part mixtral{
      .settings = {{"Common", "Has['mlp.gate.weight']"},
                   {"sliding_window", "0"},
                   {"rope_theta", "1e6"},
                   {"rms_norm_eps", "1e-5"}},
      .layer = {{"gate.weight", "ffn_gate_inp.weight", "Experts, Hidden"},
                {"experts.#.w1.weight", "ffn_gate_exps.weight", "Ff, Hidden"},
                {"experts.#.w3.weight", "ffn_up_exps.weight", "Ff, Hidden"},
                {"experts.#.w2.weight", "ffn_down_exps.weight", "Hidden, Ff"}},
      .when = "!Common",
      .module = "block_sparse_moe.",
  };

  const Part smollm3{
      .settings = {{"Halves", "2"},
                   {"IgnoredWindow", "use_sliding_window ? sliding_window : 0"},
                   {"use_sliding_window", "0"},
                   {"sliding_window", "0"},
                   {"no_rope_layers", "(Layer + 1) % no_rope_layer_interval != 0"},
                   {"no_rope_layer_interval", "4"},
                   {"num_key_value_heads", "4", "Heads"},
                   {"max_position_embeddings", "32768"},
                   {"tie_word_embeddings", "1"},
                   {"rope_theta", "2e6"}},
      .limits = {{"no_rope_layers", "no_rope_layers == ((Layer + 1) % 4 != 0)",
                  "leaves RoPE out of just every fourth layer"}},
  };

  const Part granite{
      .settings = {{"attention_multiplier", "1"},
                   {"embedding_multiplier", "1"},
                   {"residual_multiplier", "1"},
                   {"logits_scaling", "1"}},
      .keys = {{"attention.scale", "attention_multiplier", Key::kScale},
               {"embedding_scale", "embedding_multiplier", Key::kScale},
               {"residual_scale", "residual_multiplier", Key::kScale},
               {"logit_scale", "logits_scaling", Key::kScale}},
  };
  const Part granite_router{
      .settings = {{"Common", "Has['block_sparse_moe.router.weight']"}},
      .layer = {{"router.weight", "ffn_gate_inp.weight", "Experts, Hidden"}},
      .when = "Has['router.weight']",
      .module = "block_sparse_moe.",
  };
  const Part granite_experts{
      .layer = {{"router.layer.weight", "ffn_gate_inp.weight", "Experts, Hidden"},
                {"input_linear.weight", "ffn_gate_exps.weight", "Experts, 2 * Ff, Hidden",
                 "slice(1, 0, Ff)"},
                {"input_linear.weight", "ffn_up_exps.weight", "Experts, 2 * Ff, Hidden",
                 "slice(1, Ff, Ff)"},
                {"output_linear.weight", "ffn_down_exps.weight", "Experts, Hidden, Ff"}},
      .when = "!Common",
      .module = "block_sparse_moe.",
  };

  const Part phi3{
      .settings = {{"IgnoredWindow", "sliding_window"},
                   {"sliding_window", "0"},
                   {"max_position_embeddings", "4096"},
                   {"original_max_position_embeddings", "4096"},
                   {"rms_norm_eps", "1e-5"}},
      .keys = {{"attention.sliding_window", "0"}},
      .limits = {kHeadsFillHidden},
      .layer = {{"self_attn.qkv_proj.weight", "attn_qkv.weight",
                 "(Heads + 2 * KvHeads) * Head, Hidden"},
                {"self_attn.o_proj.weight", "attn_output.weight", "Hidden, Hidden"},
                {"mlp.gate_up_proj.weight", "ffn_up.weight", "2 * Ff, Hidden"},
                {"mlp.down_proj.weight", "ffn_down.weight", "Hidden, Ff"}},
  };

  const Part olmo2{
      .settings = {{"NeedsOutput", "1"},
                   {"max_position_embeddings", "2048"},
                   {"rms_norm_eps", "1e-5"}},
      .limits = {kHeadsFillHidden},
      .layer = {{"self_attn.q_norm.weight", "attn_q_norm.weight", "Hidden"},
                {"self_attn.k_norm.weight", "attn_k_norm.weight", "KvHeads * Head"}},
  };
  const Part olmo3{.settings = {{"Period", "4"}, {"rope_theta", "500000"}}};

  return {
      {"llama",
       {"LlamaModel", "LlamaForCausalLM", "LLaMAForCausalLM"},
       {"llama"},
       {sizes(), decoder(), pre_norms(), attention(), dense(), llama},
       every_kind},
      {"llama",
       {"MistralModel", "MistralForCausalLM"},
       {"mistral"},
       {sizes(), decoder(), pre_norms(), attention(), dense(), llama, mistral},
       every_kind},
      {"llama",
       {"MixtralModel", "MixtralForCausalLM"},
       {"mixtral"},
       {sizes(), decoder(), pre_norms(), attention(), only_where("Common", router()),
        only_where("Common", experts()), llama, mistral, eight_experts, mixtral},
       every_kind},
      {"smollm3",
       {"SmolLM3Model", "SmolLM3ForCausalLM"},
       {"smollm3"},
       {sizes(), decoder(), pre_norms(), attention(), dense(), smollm3}},
      {"granite",
       {"GraniteModel", "GraniteForCausalLM"},
       {"granite"},
       {sizes(), decoder(), pre_norms(), attention(), dense(), llama, granite},
       every_kind},
      {"granitemoe",
       {"GraniteMoeModel", "GraniteMoeForCausalLM"},
       {"granitemoe"},
       {sizes(), decoder(), pre_norms(), attention(), only_where("0", router()),
        only_where("Common", experts(), "block_sparse_moe.experts."), llama, granite, eight_experts,
        granite_router, granite_experts},
       every_kind},
      {"phi3",
       {"Phi3Model", "Phi3ForCausalLM"},
       {"phi3"},
       {sizes(), decoder(), pre_norms(), phi3},
       {.partial = true, .long_factors = true, .yarn_is_long = true}},
      {"olmo2",
       {"Olmo2Model", "Olmo2ForCausalLM"},
       {"olmo2"},
       {sizes(), decoder(), post_norms(), attention(), dense(), olmo2}},
      {"olmo2",
       {"Olmo3Model", "Olmo3ForCausalLM"},
       {"olmo3"},
       {sizes(), decoder(), post_norms(), attention(), dense(), sliding_layers(), olmo2, olmo3},
       {.local = Rope::kUnscaled}},
  };
}

}  // namespace quantmill::family
