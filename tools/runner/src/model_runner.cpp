#include "model_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "quantmill/tensor/error.h"

// These headers give functions the names of structs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#include "ggml-backend.h"
#include "llama.h"
#pragma GCC diagnostic pop

namespace quantmill {
namespace {

/// Tokens that go through the model at a time. It bounds the memory for logits.
constexpr std::uint32_t kBatchTokens = 512;

/// llama.cpp gives reasons only in its log, which would otherwise go to standard error.
thread_local std::string first_logged_error;

void start_llama() {
  static std::once_flag once;
  std::call_once(once, [] {
    llama_log_set(
        [](ggml_log_level level, const char* text, void* /*user*/) {
          if (level == GGML_LOG_LEVEL_ERROR && first_logged_error.empty())
            first_logged_error = text;
        },
        nullptr);
    ggml_backend_load_all();
    llama_backend_init();
  });
  first_logged_error.clear();
}

/// A tensor's bytes, from whichever device has them.
void fetch(const ggml_tensor* tensor, std::vector<std::byte>& bytes) {
  bytes.resize(ggml_nbytes(tensor));
  ggml_backend_tensor_get(tensor, bytes.data(), 0, bytes.size());
}

// The successors of these calls are not in b9222.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
/// Runs tokens that follow the earlier ones, and says whether that went well.
bool decode_tokens(llama_context* context, std::span<std::int32_t> tokens) {
  // The last layer and the output see only the tokens whose logits are asked for.
  std::vector<std::int8_t> wanted(tokens.size(), 1);
  llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<std::int32_t>(tokens.size()));
  batch.logits = wanted.data();
  return llama_decode(context, batch) == 0;
}
#pragma GCC diagnostic pop

}  // namespace

ModelRunner::ModelRunner(const Model& model, std::uint32_t context, int threads)
    : model_(model), weights_(nullptr, llama_model_free), context_(nullptr, llama_free) {
  // llama.cpp aborts on a model without a vocabulary once it is asked for tokens.
  if (!model.metadata().contains("tokenizer.ggml.tokens")) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{}: the model has no tokenizer, so it cannot read a text",
                            model.shards().front().name));
  }
  start_llama();
  weights_.reset(llama_model_load_from_file(model.shards().front().name.c_str(),
                                            llama_model_default_params()));
  if (!weights_) throw failure("load it");
  if (llama_model_has_encoder(weights_.get())) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{}: models with an encoder cannot be calibrated",
                            model.shards().front().name));
  }
  if (const int most = llama_model_n_ctx_train(weights_.get());
      most > 0 && context > static_cast<std::uint32_t>(most)) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("chunks of {} tokens exceed the model's context of {}; give shorter chunks",
                    context, most));
  }
  llama_context_params params = llama_context_default_params();
  params.n_ctx = context;
  params.n_batch = params.n_ubatch = std::min(context, kBatchTokens);
  params.n_threads = params.n_threads_batch = threads;
  params.cb_eval = on_node;
  params.cb_eval_user_data = this;
  context_.reset(llama_init_from_model(weights_.get(), params));
  if (!context_) throw failure("run it");
  find_inputs(context);
}

Error ModelRunner::failure(std::string_view action) const {
  return {ErrorCode::kUnsupported,
          fmt::format("{}: llama.cpp cannot {}: {}", model_.shards().front().name, action,
                      first_logged_error.substr(0, first_logged_error.find('\n')))};
}

std::vector<std::int32_t> ModelRunner::tokenize(const std::string& text) const {
  const llama_vocab* vocabulary = llama_model_get_vocab(weights_.get());
  std::vector<std::int32_t> tokens(text.size() + 8);
  const auto attempt = [&] {
    return llama_tokenize(vocabulary, text.data(), static_cast<std::int32_t>(text.size()),
                          tokens.data(), static_cast<std::int32_t>(tokens.size()),
                          /*add_special=*/true, /*parse_special=*/false);
  };
  int count = attempt();
  if (count < 0) {  // Minus the room that it needs.
    tokens.resize(-count);
    count = attempt();
  }
  tokens.resize(count);
  return tokens;
}

void ModelRunner::find_inputs(std::uint32_t context) {
  run(std::vector<std::int32_t>(std::min<std::uint32_t>(context, 32), 0), nullptr);
  std::map<std::pair<std::vector<const ggml_tensor*>, std::size_t>, std::size_t> input_by_operands;
  for (const auto& [weight, input] : found_) {
    const auto [place, is_new] =
        input_by_operands.emplace(std::pair(operands_[weight], input.matrices), inputs_.size());
    if (is_new) {
      watched_[weight] = inputs_.size();
      inputs_.push_back(input);
    }
    inputs_[place->second].weights.push_back(weight->name());
  }
}

void ModelRunner::run(std::vector<std::int32_t> tokens, const Observer& observer) {
  const llama_vocab* vocabulary = llama_model_get_vocab(weights_.get());
  if (llama_vocab_get_add_bos(vocabulary)) tokens[0] = llama_vocab_bos(vocabulary);
  llama_memory_clear(llama_get_memory(context_.get()), true);
  observer_ = observer ? &observer : nullptr;
  for (std::size_t done = 0; done < tokens.size(); done += kBatchTokens) {
    const auto count = std::min<std::size_t>(kBatchTokens, tokens.size() - done);
    const bool went_well = decode_tokens(context_.get(), std::span(tokens).subspan(done, count));
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if (!went_well) throw failure("run it");
  }
}

const NamedTensor* ModelRunner::weight_of(const ggml_tensor* node) const {
  if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) return nullptr;
  // The copy of a weight on another device is called DEVICE#name#number.
  std::string_view name = node->src[0]->name;
  if (const std::size_t mark = name.find('#'); mark != name.npos) {
    name = name.substr(mark + 1, name.find('#', mark + 1) - mark - 1);
  }
  const ggml_tensor* input = node->src[1];
  return input->type == GGML_TYPE_F32 && node->src[0]->ne[3] == 1 ? model_.find(name) : nullptr;
}

// It is asked before each node whether to stop after it, and then told of the computed node.
bool ModelRunner::on_node(ggml_tensor* node, bool is_asking, void* self) noexcept {
  ModelRunner& runner = *static_cast<ModelRunner*>(self);
  try {
    const NamedTensor* weight = runner.weight_of(node);
    if (weight == nullptr) return !is_asking;
    if (runner.observer_ == nullptr) {
      auto& operands = runner.operands_[weight];
      operands.insert(operands.end(), {node->src[1], node->src[2]});
      runner.found_[weight] = {.weights = {},
                               .columns = static_cast<std::size_t>(node->src[0]->ne[0]),
                               .matrices = static_cast<std::size_t>(node->src[0]->ne[2]),
                               .has_experts = node->op == GGML_OP_MUL_MAT_ID};
      return false;
    }
    const auto watched = runner.watched_.find(weight);
    if (watched == runner.watched_.end()) return !is_asking;
    if (!is_asking) runner.observe(node, watched->second);
    return true;
  } catch (...) {
    runner.thrown_ = std::current_exception();
    return false;
  }
}

void ModelRunner::observe(const ggml_tensor* node, std::size_t input) {
  const ggml_tensor* x = node->src[1];
  const SharedInput& shape = inputs_[input];
  // Where each matrix's rows lie among the activations, which need not be contiguous.
  std::vector<std::vector<std::size_t>> offsets(shape.matrices);
  if (shape.has_experts) {
    // ids[token][slot] is an expert. Slots share a row of x, or each has its own.
    const ggml_tensor* ids = node->src[2];
    fetch(ids, activations_);
    for (std::int64_t token = 0; token < ids->ne[1]; ++token) {
      for (std::int64_t slot = 0; slot < ids->ne[0]; ++slot) {
        std::int32_t expert = 0;
        std::memcpy(&expert, &activations_[token * ids->nb[1] + slot * ids->nb[0]], sizeof expert);
        offsets.at(expert).push_back(token * x->nb[2] + slot % x->ne[1] * x->nb[1]);
      }
    }
  } else {
    for (std::int64_t row = 0; row < ggml_nrows(x); ++row) {
      const std::int64_t plane = row / x->ne[1] % x->ne[2];
      offsets[plane * shape.matrices / x->ne[2]].push_back(
          row % x->ne[1] * x->nb[1] + plane * x->nb[2] + row / x->ne[1] / x->ne[2] * x->nb[3]);
    }
  }

  fetch(x, activations_);
  for (std::size_t matrix = 0; matrix < shape.matrices; ++matrix) {
    rows_.resize(offsets[matrix].size() * shape.columns);
    float* value = rows_.data();
    for (const std::size_t offset : offsets[matrix]) {
      for (std::size_t i = 0; i < shape.columns; ++i) {
        std::memcpy(value++, &activations_[offset + i * x->nb[0]], sizeof(float));
      }
    }
    if (!rows_.empty()) (*observer_)(input, matrix, rows_);
  }
}

}  // namespace quantmill
