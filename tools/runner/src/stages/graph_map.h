// Where libllama's graph can be cut, and what must be kept to go on from there.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

struct ggml_tensor;

namespace quantmill {

/// The place before the first product of an input. Nodes go by their numbers in the graph, and a
/// tensor's memory by the last node that wrote to it.
struct GraphCut {
  std::size_t input = 0;  ///< Among Runner::inputs().
  std::size_t node = 0;
  std::vector<std::size_t> live = {};     ///< What is written before the cut and used after it.
  std::optional<std::size_t> rows = {};   ///< The one of those that holds the input.
  std::optional<std::size_t> gates = {};  ///< The one that weighs the experts' results.
};

/// Of the graph for one shape of batch.
struct GraphMap {
  std::vector<GraphCut> cuts;
  std::vector<std::size_t> bytes;  ///< Of each node.
};

/// The tensor that owns the memory of this one.
const ggml_tensor* storage_of(const ggml_tensor* tensor) noexcept;

/// `input_of` tells which input a node multiplies by a weight, if any.
GraphMap map_graph(std::span<const ggml_tensor* const> nodes,
                   const std::function<std::optional<std::size_t>(const ggml_tensor*)>& input_of);

}  // namespace quantmill
