#include "stages/graph_map.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "runner/libllama.h"

namespace quantmill {
namespace {

using Nodes = std::span<const ggml_tensor* const>;
/// The last node that wrote to each storage.
using Writers = std::map<const ggml_tensor*, std::size_t>;

bool writes_memory(const ggml_tensor* node) {
  return node->op != GGML_OP_NONE && node->op != GGML_OP_VIEW && node->op != GGML_OP_RESHAPE &&
         node->op != GGML_OP_PERMUTE && node->op != GGML_OP_TRANSPOSE;
}

std::optional<std::size_t> writer_of(const ggml_tensor* tensor, const Writers& writers) {
  const auto found = writers.find(storage_of(tensor));
  return found == writers.end() ? std::nullopt : std::optional(found->second);
}

/// Whether `node` multiplies each chosen expert's result by a number of its own.
bool weighs_experts(const ggml_tensor* node, const ggml_tensor* product) {
  if (node->op != GGML_OP_MUL || product->op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor* gates = node->src[1];
  return gates->type == GGML_TYPE_F32 && gates->ne[0] == 1 && gates->ne[1] == product->ne[1] &&
         gates->ne[2] == product->ne[2] && ggml_is_contiguous(gates) &&
         ggml_nelements(storage_of(gates)) == ggml_nelements(gates);
}

std::optional<std::size_t> gates_for(Nodes nodes, std::size_t product, const Writers& writers) {
  for (const ggml_tensor* node : nodes.subspan(product)) {
    if (!weighs_experts(node, nodes[product])) continue;
    // Only gates that are known at the cut are those of its layer.
    return writer_of(node->src[1], writers);
  }
  return std::nullopt;
}

/// Follows the product through sums and constant factors. `nodes` end at the next cut.
void find_outcome(Nodes nodes, std::size_t tokens, GraphCut& cut) {
  const ggml_tensor* product = nodes[cut.node];
  const ggml_tensor* reached = product;
  bool lacks_gates = product->op == GGML_OP_MUL_MAT_ID;
  float gain = 1;
  for (std::size_t i = cut.node; i < nodes.size(); ++i) {
    const ggml_tensor* node = nodes[i];
    const auto is_reached = [&](const ggml_tensor* source) {
      return source != nullptr && storage_of(source) == storage_of(reached);
    };
    if (i > cut.node && (!writes_memory(node) || std::ranges::none_of(node->src, is_reached)))
      continue;
    if (node->op == GGML_OP_SCALE) {
      float factor = 0;
      std::memcpy(&factor, node->op_params, sizeof factor);
      gain *= factor;
    } else if (lacks_gates && cut.gates && weighs_experts(node, product)) {
      lacks_gates = false;
    } else if (i > cut.node && node->op != GGML_OP_ADD && node->op != GGML_OP_ADD_ID &&
               node->op != GGML_OP_GET_ROWS) {
      return;
    }
    reached = node;
    if (!lacks_gates && gain != 0 && node->type == GGML_TYPE_F32 && node->view_src == nullptr &&
        ggml_is_contiguous(node) && node->ne[0] == product->ne[0] &&
        static_cast<std::size_t>(ggml_nrows(node)) == tokens) {
      cut.outcome = i;
      cut.gain = gain;
    }
  }
}

}  // namespace

const ggml_tensor* storage_of(const ggml_tensor* tensor) noexcept {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

GraphMap map_graph(Nodes nodes, std::size_t tokens,
                   const std::function<std::optional<std::size_t>(const ggml_tensor*)>& input_of) {
  GraphMap map;
  std::map<const ggml_tensor*, std::size_t> last_uses;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    map.bytes.push_back(ggml_nbytes(nodes[i]));
    if (!writes_memory(nodes[i])) continue;
    for (const ggml_tensor* source : nodes[i]->src) {
      if (source != nullptr) last_uses[storage_of(source)] = i;
    }
    last_uses[storage_of(nodes[i])] = i;
  }

  Writers writers;
  std::set<std::size_t> reached;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const auto input = input_of(nodes[i]); input && reached.insert(*input).second) {
      std::erase_if(writers, [&](const auto& entry) { return last_uses[entry.first] < i; });
      GraphCut& cut = map.cuts.emplace_back(GraphCut{.input = *input, .node = i});
      for (const auto& [storage, writer] : writers) cut.live.push_back(writer);
      cut.rows = writer_of(nodes[i]->src[1], writers);
      cut.gates = gates_for(nodes, i, writers);
    }
    if (writes_memory(nodes[i])) writers[storage_of(nodes[i])] = i;
  }
  for (std::size_t i = 0; i < map.cuts.size(); ++i) {
    const std::size_t end = i + 1 < map.cuts.size() ? map.cuts[i + 1].node : nodes.size();
    find_outcome(nodes.first(end), tokens, map.cuts[i]);
  }
  return map;
}

}  // namespace quantmill
