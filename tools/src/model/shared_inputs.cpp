#include "model/shared_inputs.h"

#include <fmt/core.h>

#include "text/word_list.h"

namespace quantmill {
namespace {

constexpr std::string_view kSharedInputs[] = {
    "attn_q attn_k attn_v attn_qkv attn_q_a attn_kv_a_mqa",
    "cross_attn_k cross_attn_v",
    "ffn_gate ffn_up ffn_gate_up",
    "ffn_gate_exps ffn_up_exps ffn_gate_up_exps",
    "ffn_gate_shexp ffn_up_shexp ffn_gate_up_shexp",
    "ffn_gate_chexps ffn_up_chexps",
};

constexpr std::string_view kWeightEnding = ".weight";

/// The "attn_q" of "blk.0.attn_q.weight". Empty unless it is a weight.
std::string_view kind_in(std::string_view name) noexcept {
  if (!name.ends_with(kWeightEnding)) return {};
  name.remove_suffix(kWeightEnding.size());
  return name.substr(name.rfind('.') + 1);
}

}  // namespace

std::vector<std::string> names_with_same_input(std::string_view name) {
  const std::string_view kind = kind_in(name);
  std::vector<std::string> names;
  for (const std::string_view group : kSharedInputs) {
    if (!has_word(group, kind)) continue;
    const std::string_view start = name.substr(0, name.size() - kind.size() - kWeightEnding.size());
    any_word(group, [&](std::string_view other) {
      if (other != kind) names.push_back(fmt::format("{}{}{}", start, other, kWeightEnding));
      return false;
    });
  }
  return names;
}

bool may_be_stored_by_head(std::string_view name) noexcept {
  return has_word("attn_k_b attn_v_b attn_output_a", kind_in(name));
}

}  // namespace quantmill
