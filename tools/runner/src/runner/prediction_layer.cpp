#include "runner/prediction_layer.h"

#include <algorithm>

namespace quantmill {

#ifdef QUANTMILL_LLAMA_PREDICTS

// libllama aborts on most models with several such layers.
bool PredictionLayer::request(const Model& model, llama_model_params& params) {
  const Metadata& keys = model.metadata();
  const std::string architecture = keys.get<std::string>("general.architecture").value_or("");
  params.load_mtp = keys.get<std::uint32_t>(architecture + ".nextn_predict_layers") == 1U &&
                    std::ranges::any_of(model.tensors(), [](const NamedTensor& tensor) {
                      return tensor.name().ends_with(".nextn.eh_proj.weight");
                    });
  return params.load_mtp;
}

void PredictionLayer::keep_states(llama_context* trunk) {
  llama_set_embeddings_nextn(trunk, true, /*masked=*/false);
}

std::unique_ptr<PredictionLayer> PredictionLayer::open(llama_model* weights, llama_context* trunk,
                                                       llama_context_params params) {
  auto layer = std::make_unique<PredictionLayer>();
  params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
  layer->context_.reset(llama_init_from_model(weights, params));
  if (!layer->context_) return nullptr;
  layer->trunk_ = trunk;
  layer->states_.assign(params.n_seq_max, std::vector<float>(llama_model_n_embd_out(weights)));
  keep_states(trunk);
  return layer;
}

// Each token comes with the state after the one before it. The first has zeros, as when llama.cpp
// drafts with the layer.
bool PredictionLayer::follow(const llama_batch& batch) {
  const std::unique_ptr<llama_batch_ext, void (*)(llama_batch_ext*)> entries(
      llama_batch_ext_init(context_.get()), llama_batch_ext_free);
  for (std::int32_t i = 0; i < batch.n_tokens; ++i) {
    const llama_seq_id slot = batch.seq_id[i][0];
    std::vector<float>& state = states_[slot];
    if (batch.pos[i] == 0) {
      llama_memory_seq_rm(llama_get_memory(context_.get()), slot, -1, -1);
      std::ranges::fill(state, 0.0F);
    }
    const float* next = llama_get_embeddings_nextn_ith(trunk_, i);
    if (next == nullptr || llama_batch_ext_add_token(entries.get(), slot, batch.token[i]) != i ||
        !llama_batch_ext_set_pos(entries.get(), i, &batch.pos[i]) ||
        !llama_batch_ext_set_embd_state(entries.get(), i, {state.data(), 1, state.size()}) ||
        !llama_batch_ext_set_output_logits(entries.get(), i, true)) {
      return false;
    }
    std::copy_n(next, state.size(), state.begin());
  }
  return llama_process(context_.get(), LLAMA_PROCESS_TYPE_DECODE, entries.get()) == 0;
}

#else

bool PredictionLayer::request(const Model& /*model*/, llama_model_params& /*params*/) {
  return false;
}

void PredictionLayer::keep_states(llama_context* /*trunk*/) {}

std::unique_ptr<PredictionLayer> PredictionLayer::open(llama_model* /*weights*/,
                                                       llama_context* /*trunk*/,
                                                       llama_context_params /*params*/) {
  return nullptr;
}

bool PredictionLayer::follow(const llama_batch& /*batch*/) { return trunk_ != nullptr; }

#endif

}  // namespace quantmill
