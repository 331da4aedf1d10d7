// Running only a stretch of libllama's graph, with other values for some weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "runner/product.h"

namespace quantmill {

/// The name under which an embedding is replaced where it is looked up, and not multiplied.
inline std::string lookups_in(std::string_view embedding) {
  return std::string(embedding) + " (lookups)";
}

/// By the names of the weights.
using Replacements = std::map<std::string, WeightRows, std::less<>>;

/// It hears of the nodes of one batch, which are numbered in the graph's order.
class GraphPart {
 public:
  virtual ~GraphPart() = default;
  /// Whether the node is computed.
  virtual bool runs(std::size_t number, const ggml_tensor* node) = 0;
  /// Whether to call visit() once the node is computed or passed over.
  virtual bool stops_at(std::size_t number) const = 0;
  virtual void visit(std::size_t number, ggml_tensor* node) = 0;

  const Replacements* replacements = nullptr;
  /// Whether the last layer must see all tokens. That makes libllama copy their logits.
  bool needs_all_outputs = false;
};

}  // namespace quantmill
