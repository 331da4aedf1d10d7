#include "convert/lora/module_name.h"

#include <array>
#include <string_view>
#include <utility>

namespace quantmill {

std::string common_module_name(std::string name) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"language_model.", ""},
      {".block_sparse_moe.", ".mlp."},
      {".input_linear.weight", ".experts.gate_up_proj"},
      {".output_linear.weight", ".experts.down_proj"},
      {".router.layer.", ".router."},
      {".w1.", ".gate_proj."},
      {".w2.", ".down_proj."},
      {".w3.", ".up_proj."},
      {"embed_out.", "lm_head."},
      {"LayerNorm.gamma", "LayerNorm.weight"},
      {"LayerNorm.beta", "LayerNorm.bias"},
  });
  for (const auto& [from, to] : kSpellings) {
    if (const auto at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  }
  for (const std::string_view prefix :
       {"model.", "transformer.", "gpt_neox.", "bert.", "roberta."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

}  // namespace quantmill
