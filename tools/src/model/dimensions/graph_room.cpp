#include "model/dimensions/graph_room.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "model/keys.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// These get four or eight times the usual room.
constexpr std::string_view kWithLargeGraphs = "hrm_text hy_v4 minimax-m3 nanbeige xing4_0";

/// The nodes of a layer that no tensor accounts for, from libllama's log: views, rotary positions,
/// attention and sums. Those that are not listed have about Llama's, or tensors enough for more.
double plain_nodes_of_layer(std::string_view architecture) {
  constexpr std::pair<std::string_view, double> kOthers[] = {{"olmoe", 15},
                                                             {"dbrx phi3 phimoe", 21},
                                                             {"granite granitemoe", 22},
                                                             {"minicpm", 23},
                                                             {"olmo", 25},
                                                             {"mellum", 31}};
  for (const auto& [architectures, nodes] : kOthers) {
    if (has_word(architectures, architecture)) return nodes;
  }
  return 20;
}

double nodes_of_tensor(const TensorSpec& tensor, double experts_used) {
  // Routing, and a view and a sum for each expert.
  if (tensor.name.ends_with("ffn_down_exps.weight")) return 12 + 2 * experts_used;
  if (tensor.name.ends_with("ffn_down_chexps.weight")) return 17 + 2 * experts_used;
  if (tensor.name.ends_with("ffn_down_shexp.weight")) return 3;
  return tensor.name.ends_with("norm.weight") ? 2 : 1;
}

}  // namespace

bool has_room_for_rotations(const Metadata& metadata, std::span<const TensorSpec> tensors,
                            const CacheLayout& layout) {
  const std::string architecture = architecture_of(metadata);
  if (has_word(kWithLargeGraphs, architecture) ||
      std::ranges::any_of(layout.layers, &LayerCache::state_values)) {
    return true;
  }
  constexpr double kInputs = 9;
  double nodes = 5;  // Before the first layer and after the last.
  double leaves = kInputs + static_cast<double>(tensors.size());
  bool rotates = false;
  for (const LayerCache& layer : layout.layers) {
    if (layer.heads == 0) continue;
    nodes += plain_nodes_of_layer(architecture);
    for (const double length : {layer.key_length, layer.value_length}) {
      // A rotation is a matrix, and three nodes on the way into the cache and three for its reader.
      const bool is_rotated = length > 0 && std::fmod(length, 64) == 0;
      nodes += is_rotated ? 6 : 0;
      leaves += is_rotated ? 2 : 1;
      rotates = rotates || is_rotated;
    }
  }
  const double experts_used = own_count(metadata, "expert_used_count").value_or(0);
  for (const TensorSpec& tensor : tensors) nodes += nodes_of_tensor(tensor, experts_used);

  // The scheduler keeps nodes and leaves in one table, of a prime just above a power of two.
  const std::uint64_t room = std::max<std::uint64_t>(1024, 8 * tensors.size());
  return !rotates || (nodes <= static_cast<double>(room) &&
                      nodes + leaves <= static_cast<double>(std::bit_ceil(room)));
}

}  // namespace quantmill
