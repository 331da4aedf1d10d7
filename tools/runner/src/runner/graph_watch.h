// Stopping libllama's graph at the nodes that are observed, replaced or left out.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <span>
#include <vector>

#include "quantmill/gguf/model.h"
#include "runner/observer.h"
#include "runner/product.h"

namespace quantmill {

class GraphWatch {
 public:
  /// `width` is that of the residual stream.
  GraphWatch(const Model& model, std::int64_t width, bool uses_blas, int threads)
      : model_(model), width_(width), uses_blas_(uses_blas), threads_(threads) {}

  /// libllama's `cb_eval`, with a GraphWatch as `self`.
  static bool on_node(ggml_tensor* node, bool is_asking, void* self) noexcept;

  /// Comes before a batch, whose `tokens` are as Product::gather() takes them.
  void begin(std::vector<std::uint32_t> tokens, Observer* observer, bool wants_logits);
  /// Comes after it, and throws what the observer threw.
  void end();

  /// The inputs are those of the batches between these two calls.
  void begin_survey() { is_surveying_ = true; }
  void end_survey();
  const std::vector<SharedInput>& inputs() const noexcept { return inputs_; }

 private:
  struct Surveyed {
    SharedInput input;
    std::vector<const ggml_tensor*> operands;
  };

  const NamedTensor* weight_of(const ggml_tensor* node) const;
  bool reads_residual(const ggml_tensor* node) const;
  bool wants(ggml_tensor* node);
  void visit(const ggml_tensor* node);
  void show_residual(const ggml_tensor* stream);
  void restore() noexcept;

  const Model& model_;
  std::int64_t width_;
  bool uses_blas_;
  int threads_;

  bool is_surveying_ = false;
  std::map<const NamedTensor*, Surveyed> surveyed_;
  std::vector<SharedInput> inputs_;
  /// Only the first weight of each input is watched.
  std::map<const NamedTensor*, std::size_t> watched_;

  // The present batch.
  std::vector<std::uint32_t> tokens_;
  Observer* observer_ = nullptr;
  bool wants_logits_ = false;
  std::exception_ptr thrown_;

  // The present node.
  ggml_tensor* hidden_ = nullptr;  ///< If ggml is to pass over it.
  int hidden_operation_ = 0;
  bool is_ours_ = false;
  Product product_;
  std::vector<std::byte> fetched_;
};

}  // namespace quantmill
