// Qwen2, Qwen3, their mixtures, and the hybrids with linear attention: Qwen3-Next and Qwen3.5.
#include "convert/families/common.h"
#include "convert/families/families.h"

namespace quantmill::family {

std::vector<Family> qwen_families() {
  const Part qwen{
      .settings = {{"IgnoredWindow", "use_sliding_window && Sliding ? sliding_window : 0"},
                   {"Sliding", "layer_types == 'sliding_attention'"},
                   {"layer_types", "Layer >= max_window_layers ? 'sliding_attention' : ''"},
                   {"use_sliding_window", "0"},
                   {"sliding_window", "4096", "0"},
                   {"max_window_layers", "28"},
                   {"hidden_size", "4096"},
                   {"intermediate_size", "22016"},
                   {"num_hidden_layers", "32"},
                   {"num_attention_heads", "32"},
                   {"num_key_value_heads", "32", "Heads"},
                   {"max_position_embeddings", "32768"}}};
  const Part qwen2{.settings = {{"QkvBias", "qkv_bias"}, {"qkv_bias", "1"}},
                   .limits = {kHeadsFillHidden, {"attention_bias", "1", ""}}};
  const Part qwen3{.settings = {{"head_dim", "128"}}};

  const Part mixture{
      .settings = {{"Sliding", "1"},
                   {"Ff", "ExpertFf"},
                   {"decoder_sparse_step", "1"},
                   {"norm_topk_prob", "0"}},
      .limits = {{"decoder_sparse_step", "decoder_sparse_step == 1", "has experts in every layer"},
                 {"mlp_only_layers", "!Count['mlp_only_layers']", "has experts in every layer"},
                 {"norm_topk_prob", "norm_topk_prob", "normalises the experts' weights"}},
  };
  const Part shared_expert{
      .settings = {{"SharedFf", "shared_expert_intermediate_size"}},
      .keys = {{"expert_shared_feed_forward_length", "SharedFf"}},
      .layer = {{"shared_expert.gate_proj.weight", "ffn_gate_shexp.weight", "SharedFf, Hidden"},
                {"shared_expert.up_proj.weight", "ffn_up_shexp.weight", "SharedFf, Hidden"},
                {"shared_expert.down_proj.weight", "ffn_down_shexp.weight", "Hidden, SharedFf"},
                {"shared_expert_gate.weight", "ffn_gate_inp_shexp.weight", "1, Hidden",
                 "reshape(Hidden)"}},
      .module = "mlp.",
  };
  const Part qwen2_moe{
      .settings = {{"NeedsOutput", "1"},
                   {"num_key_value_heads", "16", "Heads"},
                   {"num_experts_per_tok", "4"}},
      .limits = {{"norm_topk_prob", "!norm_topk_prob", "does not normalise the experts' weights"}},
  };
  const Part qwen3_moe{.settings = {{"num_key_value_heads", "4"}, {"num_experts_per_tok", "8"}}};

  // A linear layer has KeyHeads groups of Ratio value heads. All heads have the size State.
  const Part hybrid{
      .settings =
          {{"NormOffset", "1"},
           {"Queries", "2 * Heads * Head"},
           {"Linear", "Layer < Layers && layer_types == 'linear_attention'"},
           {"KeyHeads", "linear_num_key_heads"},
           {"ValueHeads", "linear_num_value_heads"},
           {"Ratio", "ValueHeads / KeyHeads"},
           {"State", "linear_key_head_dim"},
           {"Keys", "KeyHeads * State"},
           {"Values", "ValueHeads * State"},
           {"Channels", "2 * Keys + Values"},
           {"Width", "linear_conv_kernel_dim"},
           {"layer_types",
            "(Layer + 1) % full_attention_interval ? 'linear_attention' : 'full_attention'"},
           {"full_attention_interval", "4"},
           {"linear_num_key_heads", "16"},
           {"linear_num_value_heads", "32"},
           {"linear_key_head_dim", "128"},
           {"linear_value_head_dim", "128"},
           {"linear_conv_kernel_dim", "4"},
           {"head_dim", "256"},
           {"max_position_embeddings", "32768"},
           {"partial_rotary_factor", "0.25"},
           {"norm_topk_prob", "1"},
           {"output_gate_type", "'silu'"}},
      .keys = {{"ssm.conv_kernel", "Width"},
               {"ssm.state_size", "State"},
               {"ssm.group_count", "KeyHeads"},
               {"ssm.time_step_rank", "ValueHeads"},
               {"ssm.inner_size", "Values"},
               {"full_attention_interval", "Linear", Key::kPeriod}},
      .limits = {{"linear_value_head_dim", "linear_value_head_dim == State",
                  "needs it to equal linear_key_head_dim"},
                 {"linear_num_value_heads", "KeyHeads > 0 && ValueHeads % KeyHeads == 0",
                  "needs a multiple of linear_num_key_heads"},
                 {"layer_types", "Linear[0] && (Linear || layer_types == 'full_attention')",
                  "needs linear layers first, and full ones between them"},
                 {"output_gate_type", "output_gate_type == 'silu' || output_gate_type == 'swish'",
                  "gates with SiLU"}},
      .layer = {{"linear_attn.norm.weight", "ssm_norm.weight", "State"}},
      .when = "Linear",
  };
  const Part linear_attention{
      .settings = {{"Group", "2 * State + 2 * Ratio * State"}},
      .layer = {{"in_proj_qkvz.weight", "attn_qkv.weight", "KeyHeads * Group, Hidden",
                 "reshape(KeyHeads, Group, Hidden) slice(1, 0, State) reshape(Keys, Hidden)"},
                {"in_proj_qkvz.weight", "attn_qkv.weight", "KeyHeads * Group, Hidden",
                 "reshape(KeyHeads, Group, Hidden) slice(1, State, State) reshape(Keys, Hidden)"},
                {"in_proj_qkvz.weight", "attn_qkv.weight", "KeyHeads * Group, Hidden",
                 "reshape(KeyHeads, Group, Hidden) slice(1, 2 * State, Ratio * State) "
                 "reshape(Values, Hidden)"},
                {"in_proj_qkvz.weight", "attn_gate.weight", "KeyHeads * Group, Hidden",
                 "reshape(KeyHeads, Group, Hidden) slice(1, (2 + Ratio) * State, Ratio * State) "
                 "reshape(Values, Hidden)"},
                {"in_proj_ba.weight", "ssm_ba.weight", "2 * ValueHeads, Hidden"},
                {"conv1d.weight", "ssm_conv1d.weight", "Channels, 1, Width",
                 "reshape(Channels, Width)"},
                {"A_log", "ssm_a", "ValueHeads", "negated_exp()"},
                {"dt_bias", "ssm_dt.bias", "ValueHeads"},
                {"out_proj.weight", "ssm_out.weight", "Hidden, Values"}},
      .when = "Linear",
      .module = "linear_attn.",
  };
  // llama.cpp repeats Qwen3.5's key heads as a whole, where Transformers repeats each in place.
  const Part tiled_linear_attention{
      .layer = {{"in_proj_qkv.weight", "attn_qkv.weight", "Channels, Hidden",
                 "slice(0, 0, 2 * Keys)"},
                {"in_proj_qkv.weight", "attn_qkv.weight", "Channels, Hidden",
                 "slice(0, 2 * Keys, Values) regroup(0, KeyHeads, Ratio)"},
                {"in_proj_z.weight", "attn_gate.weight", "Values, Hidden",
                 "regroup(0, KeyHeads, Ratio)"},
                {"in_proj_a.weight", "ssm_alpha.weight", "ValueHeads, Hidden",
                 "regroup(0, KeyHeads, Ratio)"},
                {"in_proj_b.weight", "ssm_beta.weight", "ValueHeads, Hidden",
                 "regroup(0, KeyHeads, Ratio)"},
                {"conv1d.weight", "ssm_conv1d.weight", "Channels, 1, Width",
                 "reshape(Channels, Width) slice(0, 0, 2 * Keys)"},
                {"conv1d.weight", "ssm_conv1d.weight", "Channels, 1, Width",
                 "reshape(Channels, Width) slice(0, 2 * Keys, Values) regroup(0, KeyHeads, Ratio)"},
                {"A_log", "ssm_a", "ValueHeads", "regroup(0, KeyHeads, Ratio) negated_exp()"},
                {"dt_bias", "ssm_dt.bias", "ValueHeads", "regroup(0, KeyHeads, Ratio)"},
                {"out_proj.weight", "ssm_out.weight", "Hidden, Values",
                 "regroup(1, KeyHeads, Ratio)"}},
      .prediction = {{"fc.weight", "nextn.eh_proj.weight", "Hidden, 2 * Hidden"},
                     {"pre_fc_norm_embedding.weight", "nextn.enorm.weight", "Hidden", "add(1)"},
                     {"pre_fc_norm_hidden.weight", "nextn.hnorm.weight", "Hidden", "add(1)"},
                     {"norm.weight", "nextn.shared_head_norm.weight", "Hidden", "add(1)"}},
      .when = "Linear",
      .module = "linear_attn.",
  };
  const Part full_attention = only_where("!Linear", attention());
  const Part full_norms = only_where("!Linear", head_norms());
  const Names with_prediction{.prediction = "mtp.", .prediction_sign = "fc.weight"};

  return {
      {"qwen2",
       {"Qwen2Model", "Qwen2ForCausalLM"},
       {"qwen2"},
       {sizes(), decoder(), pre_norms(), attention(), dense(), qwen, qwen2}},
      {"qwen3",
       {"Qwen3Model", "Qwen3ForCausalLM"},
       {"qwen3"},
       {sizes(), decoder(), pre_norms(), attention(), head_norms(), dense(), qwen, qwen3}},
      {"qwen2moe",
       {"Qwen2MoeModel", "Qwen2MoeForCausalLM"},
       {"qwen2_moe"},
       {sizes(), decoder(), pre_norms(), attention(), router(), experts(), shared_expert, qwen,
        qwen2, mixture, qwen2_moe}},
      {"qwen3moe",
       {"Qwen3MoeModel", "Qwen3MoeForCausalLM"},
       {"qwen3_moe"},
       {sizes(), decoder(), pre_norms(), attention(), head_norms(), router(), experts(), qwen,
        mixture, qwen3_moe}},
      {"qwen3next",
       {"Qwen3NextModel", "Qwen3NextForCausalLM"},
       {"qwen3_next"},
       {sizes(), decoder(), pre_norms_renamed(), full_attention, full_norms, router(), experts(),
        shared_expert, mixture, hybrid, linear_attention},
       {.partial = true},
       with_prediction},
      {"qwen35",
       {"Qwen3_5TextModel", "Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"},
       {"qwen3_5_text", "qwen3_5"},
       {sizes(), decoder(), pre_norms_renamed(), full_attention, full_norms, dense(), hybrid,
        tiled_linear_attention},
       {.partial = true, .sections = true},
       with_prediction},
      {"qwen35moe",
       {"Qwen3_5MoeTextModel", "Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"},
       {"qwen3_5_moe_text", "qwen3_5_moe"},
       {sizes(), decoder(), pre_norms_renamed(), full_attention, full_norms, router(), experts(),
        shared_expert, mixture, hybrid, tiled_linear_attention},
       {.partial = true, .sections = true},
       with_prediction},
  };
}

}  // namespace quantmill::family
