// Gemma 2, 3 and 4.
#include "convert/families/common.h"
#include "convert/families/families.h"

namespace quantmill::family {

std::vector<Family> gemma_families() {
  const Part gemma{
      .settings = {{"NormOffset", "1"},
                   {"hidden_size", "2304"},
                   {"intermediate_size", "9216"},
                   {"num_hidden_layers", "26"},
                   {"num_attention_heads", "8"},
                   {"num_key_value_heads", "4"},
                   {"head_dim", "256"},
                   {"max_position_embeddings", "131072"},
                   {"tie_word_embeddings", "1"},
                   {"hidden_activation", "'gelu_pytorch_tanh'"},
                   {"use_bidirectional_attention", "0"},
                   {"query_pre_attn_scalar", "256"},
                   {"attn_logit_softcapping", "0"},
                   {"final_logit_softcapping", "0"}},
      .keys = {{"final_logit_softcapping", "final_logit_softcapping", Key::kF32}},
      .limits = {{"hidden_act", "1", ""},
                 {"hidden_activation", "Gelu[hidden_activation]", "computes GELU"},
                 {"use_bidirectional_attention",
                  "use_bidirectional_attention == 0 || use_bidirectional_attention == 'vision'",
                  "attends only to earlier tokens"},
                 {"attn_logit_softcapping", "!attn_logit_softcapping", "does not cap attention"}},
      .layer = {{"input_layernorm.weight", "attn_norm.weight", "Hidden", "add(NormOffset)"},
                {"pre_feedforward_layernorm.weight", "ffn_norm.weight", "Hidden",
                 "add(NormOffset)"}},
  };

  // llama.cpp has no key for the scale of attention, and knows the 27B models by their depth.
  const Part gemma2{
      .settings = {{"Period", "2"},
                   {"OwnOutput", "0"},
                   {"max_position_embeddings", "8192"},
                   {"attn_logit_softcapping", "50", "0"},
                   {"final_logit_softcapping", "30", "0"}},
      .keys = {{"attn_logit_softcapping", "attn_logit_softcapping", Key::kF32}},
      .limits = {{"query_pre_attn_scalar",
                  "query_pre_attn_scalar == (Layers == 46 ? Hidden / Heads : Head)",
                  "takes head_dim for it, or with 46 layers hidden_size / num_attention_heads"},
                 {"attn_logit_softcapping", "attn_logit_softcapping", "always caps attention"},
                 {"final_logit_softcapping", "final_logit_softcapping", "always caps the logits"},
                 {"tie_word_embeddings", "Tied",
                  "cannot have an lm_head that differs from the embedding"}},
      .dropped = {"lm_head.weight"},
  };
  const Part gemma3{
      .settings = {{"Period", "sliding_window_pattern"},
                   {"sliding_window_pattern", "6"},
                   {"rope_theta", "1e6"},
                   {"rope_local_base_freq", "10000"}},
      .limits = {{"query_pre_attn_scalar",
                  "query_pre_attn_scalar == (Layers == 62 ? Hidden / Heads : Head)",
                  "takes head_dim for it, or with 62 layers hidden_size / num_attention_heads"}},
  };

  // Newer configs give the sizes of the global layers in per_layer_config.
  const Part gemma4{
      .settings = {{"NormOffset", "0"},
                   {"Period", "6"},
                   {"Sliding", "Layer < Layers - 1 && layer_types == 'sliding_attention'"},
                   {"AsGiven", "Sliding || Count['per_layer_config']"},
                   {"Head", "AsGiven ? head_dim : global_head_dim"},
                   {"KvHeads",
                    "AsGiven || !attention_k_eq_v ? num_key_value_heads "
                    ": num_global_key_value_heads"},
                   {"RopeHead", "Head[Layers - 1]"},
                   {"Unshared", "Layers - num_kv_shared_layers"},
                   {"Ff", "intermediate_size * (use_double_wide_mlp && Layer >= Unshared ? 2 : 1)"},
                   {"Input", "hidden_size_per_layer_input"},
                   {"global_head_dim", "512"},
                   {"num_global_key_value_heads", "num_key_value_heads"},
                   {"num_hidden_layers", "30"},
                   {"sliding_window", "512", "0"},
                   {"hidden_size_per_layer_input", "256", "0"},
                   {"attention_k_eq_v", "0"},
                   {"num_kv_shared_layers", "0"},
                   {"use_double_wide_mlp", "0"},
                   {"enable_moe_block", "0"},
                   {"rope_theta", "1e6"},
                   {"rope_local_base_freq", "10000"}},
      .keys = {{"attention.key_length", "RopeHead"},
               {"attention.value_length", "RopeHead"},
               {"attention.key_length_swa", "Head[0]"},
               {"attention.value_length_swa", "Head[0]"},
               {"rope.dimension_count_swa", "Head[0]"},
               {"attention.sliding_window_pattern", "Sliding", Key::kFlags},
               {"attention.shared_kv_layers", "num_kv_shared_layers"},
               {"embedding_length_per_layer_input", "Input"}},
      .limits = {{"per_layer_config", "Head == (Sliding ? Head[0] : RopeHead)",
                  "has one head_dim for sliding layers and one for the others"},
                 {"layer_types", "Sliding[0]", "needs a sliding layer first, and a full one last"},
                 {"head_dim", "Head % 2 == 0", "rotates pairs"},
                 {"num_kv_shared_layers",
                  "!num_kv_shared_layers || "
                  "Unshared >= 2 && Sliding[Unshared - 2] && !Sliding[Unshared - 1]",
                  "shares the cache of a sliding and a full layer just before those layers"}},
      .layer = {{"self_attn.q_proj.weight", "attn_q.weight", "Heads * Head, Hidden"},
                {"self_attn.o_proj.weight", "attn_output.weight", "Hidden, Heads * Head"},
                {"self_attn.q_norm.weight", "attn_q_norm.weight", "Head"},
                {"layer_scalar", "layer_output_scale.weight", "1"}},
  };
  // A layer that shares another's cache needs none of these, but published models have them.
  const Part keys_and_values{
      .layer = {{"k_proj.weight", "attn_k.weight", "KvHeads * Head, Hidden"},
                {"k_norm.weight", "attn_k_norm.weight", "Head"},
                {"v_proj.weight", "attn_v.weight", "KvHeads * Head, Hidden", "", "0",
                 "Sliding || !attention_k_eq_v"}},
      .when = "Layer < Unshared || Has['k_proj.weight']",
      .module = "self_attn.",
  };
  const Part layer_inputs{
      .model = {{"embed_tokens_per_layer.weight", "per_layer_token_embd.weight",
                 "Vocab, Layers * Input", "", "0", "Input"},
                {"per_layer_model_projection.weight", "per_layer_model_proj.weight",
                 "Layers * Input, Hidden", "", "0", "Input"},
                {"per_layer_projection_norm.weight", "per_layer_proj_norm.weight", "Input", "", "0",
                 "Input"}},
      .layer = {{"per_layer_input_gate.weight", "inp_gate.weight", "Input, Hidden"},
                {"per_layer_projection.weight", "proj.weight", "Hidden, Input"},
                {"post_per_layer_input_norm.weight", "post_norm.weight", "Hidden"}},
      .when = "Input",
  };
  // The experts work beside the dense network. Quantized folders have a tensor for each.
  const Part gemma4_experts{
      .settings = {{"Experts", "num_experts"},
                   {"ExpertFf", "moe_intermediate_size"},
                   {"moe_intermediate_size", "expert_intermediate_size"}},
      .keys = {{"expert_count", "Experts", Key::kU32, "enable_moe_block"},
               {"expert_used_count", "top_k_experts", Key::kU32, "enable_moe_block"},
               {"expert_feed_forward_length", "ExpertFf", Key::kU32, "enable_moe_block"}},
      .layer = {{"pre_feedforward_layernorm_2.weight", "pre_ffw_norm_2.weight", "Hidden"},
                {"post_feedforward_layernorm_1.weight", "post_ffw_norm_1.weight", "Hidden"},
                {"post_feedforward_layernorm_2.weight", "post_ffw_norm_2.weight", "Hidden"},
                {"router.proj.weight", "ffn_gate_inp.weight", "Experts, Hidden"},
                {"router.scale", "ffn_gate_inp.scale", "Hidden"},
                {"router.per_expert_scale", "ffn_down_exps.scale", "Experts"}},
      .when = "enable_moe_block",
  };
  const Part fused_experts{
      .layer = {{"gate_up_proj", "ffn_gate_up_exps.weight", "Experts, 2 * ExpertFf, Hidden"},
                {"down_proj", "ffn_down_exps.weight", "Experts, Hidden, ExpertFf"}},
      .when = "enable_moe_block && !Has['0.up_proj.weight']",
      .module = "experts.",
  };

  return {
      {.architecture = "gemma2",
       .classes = {"Gemma2Model", "Gemma2ForCausalLM"},
       .model_types = {"gemma2"},
       .parts = {sizes(), decoder(), post_norms(), attention(), dense(), sliding_layers(), gemma,
                 gemma2},
       .always_tied = true},
      {"gemma3",
       {"Gemma3TextModel", "Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"},
       {"gemma3_text", "gemma3"},
       {sizes(), decoder(), post_norms(), attention(), head_norms(), dense(), sliding_layers(),
        gemma, gemma3},
       {.local = Rope::kOwnTheta}},
      {"gemma4",
       {"Gemma4TextModel", "Gemma4ForCausalLM", "Gemma4ForConditionalGeneration"},
       {"gemma4_text", "gemma4"},
       {sizes(), decoder(), post_norms(), only_where("0", attention()), dense(), sliding_layers(),
        gemma, gemma4, keys_and_values, layer_inputs, gemma4_experts, fused_experts,
        only_where("enable_moe_block && Has['0.up_proj.weight']", experts(), "experts.")},
       {.proportional = true,
        .local = Rope::kOwnTheta,
        .fallback = R"({"rope_type": "proportional", "partial_rotary_factor": 0.25})"}},
  };
}

}  // namespace quantmill::family
