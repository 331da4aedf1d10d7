// Stopping libllama's graph at the nodes that are observed, replaced or left out.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <vector>

#include "quantmill/gguf/model.h"
#include "runner/graph_part.h"
#include "runner/observer.h"
#include "runner/product.h"

namespace quantmill {

class GraphWatch {
 public:
  /// `width` is that of the residual stream.
  GraphWatch(const Model& model, std::int64_t width, Products products, int threads)
      : model_(model), width_(width), products_(products), threads_(threads) {}

  /// libllama's `cb_eval`, with a GraphWatch as `self`.
  static bool on_node(ggml_tensor* node, bool is_asking, void* self) noexcept;

  /// Comes before a batch, whose `tokens` are as NodeProduct::gather() takes them. With a `part`,
  /// the observer sees no rows.
  void begin(std::vector<std::uint32_t> tokens, Observer* observer, bool wants_logits,
             GraphPart* part);
  /// Comes before the prediction layer runs the same batch.
  void begin_prediction() noexcept;
  /// Comes after either, and throws what the observer threw.
  void end();

  /// The inputs are those of the batches between these two calls.
  void begin_survey();
  void end_survey();
  /// Whether the surveyed graph has a state to hand to a prediction layer. For some architectures
  /// libllama loads that layer, but cannot run it.
  bool offers_state() const noexcept { return offers_state_; }
  const std::vector<SharedInput>& inputs() const noexcept { return inputs_; }
  /// The one that the node multiplies by a weight, if any.
  std::optional<std::size_t> input_of(const ggml_tensor* node) const;

 private:
  struct Surveyed {
    SharedInput input;
    std::vector<const ggml_tensor*> operands;
  };

  const NamedTensor* weight_of(const ggml_tensor* node) const;
  const WeightRows* replacement_for(const ggml_tensor* node) const;
  bool fits_residual(const ggml_tensor* tensor) const;
  bool reads_residual(const ggml_tensor* node) const;
  bool asks_for(ggml_tensor* node);
  bool wants(ggml_tensor* node);
  void hide(ggml_tensor* node);
  void visit(ggml_tensor* node);
  void work_on(ggml_tensor* node);
  void show_residual(const ggml_tensor* stream);
  void restore() noexcept;

  const Model& model_;
  std::int64_t width_;
  Products products_;
  int threads_;

  bool is_surveying_ = false;
  bool offers_state_ = false;
  std::map<const NamedTensor*, Surveyed> surveyed_;
  std::vector<SharedInput> inputs_;
  /// Only the first weight of each input is watched.
  std::map<const NamedTensor*, std::size_t> watched_;
  std::map<const NamedTensor*, std::size_t> input_by_weight_;

  // The present batch.
  std::vector<std::uint32_t> tokens_;
  Observer* observer_ = nullptr;
  bool wants_logits_ = false;
  bool is_predicting_ = false;
  GraphPart* part_ = nullptr;
  std::size_t nodes_ = 0;  ///< That were asked about.
  /// Those that ggml is to pass over before the next visit, each with its operation.
  std::vector<std::pair<ggml_tensor*, int>> hidden_;
  std::exception_ptr thrown_;

  // The present node.
  bool is_wanted_ = false;
  const WeightRows* replacement_ = nullptr;
  bool is_ours_ = false;
  std::optional<std::size_t> input_;  ///< If it is observed.
  NodeProduct product_;
  std::vector<std::byte> fetched_;
};

}  // namespace quantmill
