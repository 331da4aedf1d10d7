#include "stages/graph_map.h"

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

}  // namespace

const ggml_tensor* storage_of(const ggml_tensor* tensor) noexcept {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

GraphMap map_graph(Nodes nodes,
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
  return map;
}

}  // namespace quantmill
