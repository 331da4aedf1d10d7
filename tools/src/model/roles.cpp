#include "quantmill/tools/model/roles.h"

#include <array>

#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

struct RolePart {
  std::string_view part;
  Role role;
};

/// The first part that a name contains gives its role.
constexpr RolePart kRoleParts[] = {
    {"attn_qkv.weight", Role::kValue},
    {"attn_kv_b.weight", Role::kValue},
    {"attn_v.weight", Role::kValue},
    {"attn_k.weight", Role::kKey},
    {"attn_q.weight", Role::kQuery},
    {"attn_output.weight", Role::kAttentionOutput},
    {"ffn_up", Role::kUp},
    {"ffn_gate", Role::kGate},
    {"ffn_down", Role::kDown},
};

struct KeptKind {
  std::string_view what;
  std::array<std::string_view, 16> parts;
};

/// Matrices that runners need as floats, or that are too small and sensitive to be worth it.
constexpr KeptKind kKeptKinds[] = {
    {"a norm", {"_norm.weight", ".norm.weight"}},
    {"a router",
     {"ffn_gate_inp.weight", "ffn_gate_tid2eid.weight", "router.weight", "mlp.gate.weight",
      "moe.gate.weight"}},
    {"a table of positions", {".position_embd", "sam.pos_embd", ".rel_pos", "attn_rel_b.weight"}},
    {"a convolution kernel",
     {"ssm_conv1d", "shortconv.conv.weight", "sam.neck.", "sam.net_", ".patch_embd"}},
    {"a codebook", {"a.rvq.codebook", "mm.a.code_embd"}},
    {"a small projection",
     {"altup", "laurel", "per_layer_model_proj", ".patch_merger", "indexer.k_proj.weight",
      "indexer.q_proj.weight"}},
    {"a time-mix table",
     {"time_mix_first.weight", "time_mix_w0.weight", "time_mix_w1.weight", "time_mix_w2.weight",
      "time_mix_v0.weight", "time_mix_v1.weight", "time_mix_v2.weight", "time_mix_a0.weight",
      "time_mix_a1.weight", "time_mix_a2.weight", "time_mix_g1.weight", "time_mix_g2.weight",
      "time_mix_decay_w1.weight", "time_mix_decay_w2.weight", "time_mix_lerp_fused.weight"}},
};

/// Rows of less than one block are mostly a kernel's taps.
constexpr std::uint64_t kShortestRow = 32;

}  // namespace

Role role_of(std::string_view tensor_name) noexcept {
  if (tensor_name == "output.weight") return Role::kOutput;
  if (tensor_name == "token_embd.weight" || tensor_name == "per_layer_token_embd.weight") {
    return Role::kEmbedding;
  }
  for (const auto& [part, role] : kRoleParts) {
    if (contains(tensor_name, part)) return role;
  }
  return Role::kOther;
}

std::string_view role_name(Role role) noexcept {
  constexpr std::array kNames{"output",   "embedding", "value", "key",  "query",
                              "attn-out", "up",        "gate",  "down", "other"};
  return kNames[static_cast<std::size_t>(role)];
}

std::optional<std::uint32_t> layer_of(std::string_view tensor_name) noexcept {
  constexpr std::string_view kPrefix = "blk.";
  if (!tensor_name.starts_with(kPrefix)) return std::nullopt;
  tensor_name.remove_prefix(kPrefix.size());
  const std::size_t end = tensor_name.find('.');
  if (end == tensor_name.npos) return std::nullopt;
  return to_number<std::uint32_t>(tensor_name.substr(0, end));
}

std::string_view why_not_quantized(std::string_view tensor_name, const Shape& shape) noexcept {
  if (shape.elements() == 0) return "empty";
  if (shape.rows() == 1) return "a vector";
  if (contains(tensor_name, ".lora_")) return "a LoRA factor";
  if (!tensor_name.ends_with("weight")) return "not a weight";
  if (tensor_name == "position_embd.weight") return "a table of positions";
  if (tensor_name == "token_types.weight") return "a table of token types";
  for (const auto& [what, parts] : kKeptKinds) {
    for (const std::string_view part : parts) {
      if (!part.empty() && contains(tensor_name, part)) return what;
    }
  }
  const std::size_t rank = shape.rank();
  const bool four_dimensions = rank > 3 && shape.rows() > shape[rank - 2] * shape[rank - 3];
  const bool stacked = shape.rows() > shape[rank - 2];
  const bool has_taps = shape.row_length() < kShortestRow;
  // Any one of these signs is also found in matrices of weights.
  if (four_dimensions || int{stacked} + int{has_taps} + int{contains(tensor_name, "conv")} >= 2) {
    return "a convolution kernel";
  }
  return {};
}

}  // namespace quantmill
