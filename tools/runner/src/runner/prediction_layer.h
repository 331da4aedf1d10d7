// The layer with which some models guess a second token ahead. libllama runs it apart from the
// rest.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "quantmill/gguf/model.h"
#include "runner/libllama.h"

namespace quantmill {

class PredictionLayer {
 public:
  /// Has libllama load the layer, if the model has just one and libllama is recent enough.
  static bool request(const Model& model, llama_model_params& params);

  /// Has the model's own context keep each token's last state, if its architecture has one to give.
  static void keep_states(llama_context* trunk);

  /// `trunk` is the model's own context, made with `params`, and must outlive it. Null if libllama
  /// refuses.
  static std::unique_ptr<PredictionLayer> open(llama_model* weights, llama_context* trunk,
                                               llama_context_params params);

  /// Runs the batch that the trunk has just run, and says whether that went well.
  bool follow(const llama_batch& batch);

 private:
  llama_context* trunk_ = nullptr;
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_ = {nullptr, llama_free};
  /// For each slot, the trunk's state after its last token.
  std::vector<std::vector<float>> states_;
};

}  // namespace quantmill
