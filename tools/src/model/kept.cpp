#include "model/kept.h"

#include "quantmill/tools/model/roles.h"
#include "text/ascii.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

struct KeptRow {
  Kept kept;
  std::string_view architectures;  ///< Empty for all.
  std::string_view parts;          ///< Of the name. After "^", its start.
};

// Runners abort on a quantized operand of anything but a product or a look-up.
constexpr Kept kNorm{"a norm"}, kPositions{"a table of positions"}, kKernel{"a convolution kernel"},
    kCodebook{"a codebook"}, kTimeMix{"a time-mix table"}, kOperand{"an element-wise operand"};
// These are too small and sensitive to be worth it.
constexpr Kept kRouter{"a router", true}, kSmall{"a small projection", true};

// clang-format off
constexpr KeptRow kKeptRows[] = {
  {kNorm,      "", "_norm.weight .norm.weight"},
  {kRouter,    "", "ffn_gate_inp.weight router.weight mlp.gate.weight moe.gate.weight"},
  {{"a router"}, "", "ffn_gate_tid2eid.weight"},
  {kPositions, "", "^position_embd.weight .position_embd sam.pos_embd .rel_pos attn_rel_b.weight"},
  {{"a table of token types"}, "", "^token_types.weight"},
  {kKernel,    "", "ssm_conv1d shortconv.conv.weight sam.neck. sam.net_ .patch_embd "
                   "conv2d_spatial.weight conv_dw ^a.conv1d."},
  {kCodebook,  "", "a.rvq.codebook mm.a.code_embd ^a.gen.wav.quant."},
  {kOperand,   "", "engram_gate.weight"},
  {kSmall,     "", "altup laurel per_layer_model_proj .patch_merger indexer.k_proj.weight "
                   "indexer.q_proj.weight"},
  {kTimeMix,   "", "time_mix_first.weight time_mix_w0.weight time_mix_w1.weight time_mix_w2.weight "
                   "time_mix_v0.weight time_mix_v1.weight time_mix_v2.weight time_mix_a0.weight "
                   "time_mix_a1.weight time_mix_a2.weight time_mix_g1.weight time_mix_g2.weight "
                   "time_mix_decay_w1.weight time_mix_decay_w2.weight time_mix_lerp_fused.weight"},

  {kOperand, "glm5-next",              "indexer_compressor_ape"},
  {kSmall,   "glm5-next",              "hc_ indexer_compressor_gate ssm_f_a.weight ssm_f_b.weight "
                                       "ssm_g_a.weight ssm_g_b.weight ssm_beta.weight "
                                       "attn_kv_a_mqa.weight attn_k_b.weight attn_v_b.weight"},
  {kSmall,   "glm5-next kimi-k31",     "indexer.attn_q_b indexer.attn_k indexer.proj"},
  {kKernel,  "inkling2 inkling2_loop", "_conv.weight"},
  {kOperand, "inkling2 inkling2_loop", "_clip.weight _res_query.weight attn_rel_bias.weight .loop_"},
  {kSmall,   "limite",                 "attn_gate.weight attn_ve_gate.weight mudd_"},
  {kOperand, "metis16",                "stream_embd ffn_exp_embd hc_ ^depth_mem_ ^cont_"},
  {kSmall,   "metis16",                "attn_pass_lora"},
  {kNorm,    "qwen4exp",               "ple_norm_"},
  {kSmall,   "vllm-decision2",         "^decision."},
  {kSmall,   "xing4_0",                "hc_"},
  {kRouter,  "zaya1",                  "ffn_router_"},
  {kKernel,  "zaya1",                  "cca_conv_grp"},
};
// clang-format on

/// Rows of less than one block are mostly a kernel's taps.
constexpr std::uint64_t kShortestRow = 32;

bool has_any_part(std::string_view name, std::string_view parts) noexcept {
  return any_word(parts, [&](std::string_view part) {
    return part.starts_with('^') ? name.starts_with(part.substr(1)) : contains(name, part);
  });
}

bool looks_like_kernel(std::string_view name, const Shape& shape) noexcept {
  const std::size_t rank = shape.rank();
  if (rank > 3 && shape.matrices() > shape[rank - 3]) return true;
  if (is_preset_role(role_of(name))) return false;
  // Any one of these signs is also found in matrices of weights.
  return int{shape.matrices() > 1} + int{shape.row_length() < kShortestRow} +
             int{contains(name, "conv")} >=
         2;
}

}  // namespace

Kept kept_kind(std::string_view architecture, std::string_view name, const Shape& shape) noexcept {
  if (shape.elements() == 0) return {"empty"};
  if (shape.rows() == 1) return {"a vector"};
  if (contains(name, ".lora_")) return {"a LoRA factor", !looks_like_kernel(name, shape)};
  if (!name.ends_with("weight")) return {"not a weight"};
  for (const auto& [kept, architectures, parts] : kKeptRows) {
    if ((architectures.empty() || has_word(architectures, architecture)) &&
        has_any_part(name, parts)) {
      return kept;
    }
  }
  return looks_like_kernel(name, shape) ? kKernel : Kept{};
}

std::string_view why_not_quantized(std::string_view tensor_name, const Shape& shape,
                                   std::string_view architecture) noexcept {
  return kept_kind(architecture, tensor_name, shape).what;
}

bool needs_eight_bits(std::string_view architecture, std::string_view name) noexcept {
  return (architecture == "glm5-next" && has_any_part(name, "attn_q_a attn_q_b nextn.eh_proj")) ||
         (architecture == "muse-spark" && has_any_part(name, "attn_gate.weight ffn_latent_"));
}

}  // namespace quantmill
