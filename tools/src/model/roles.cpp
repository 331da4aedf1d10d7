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
    {"attn_gate.weight", Role::kAttentionGate},
    {".ssm_", Role::kStateSpace},
};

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
  constexpr std::array kNames{"output", "embedding",   "value",     "key",
                              "query",  "attn-out",    "up",        "gate",
                              "down",   "state-space", "attn-gate", "other"};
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

}  // namespace quantmill
