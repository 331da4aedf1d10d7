#include "runner/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "quantmill/quant/parallel.h"
#include "quantmill/tensor/error.h"
#include "runner/libllama.h"
#include "runner/prediction_layer.h"

namespace quantmill {
namespace {

/// Tokens that go through the model at a time. It bounds the memory for logits.
constexpr std::size_t kBatchTokens = 512;
/// Whole sequences that share a batch. Each takes a cache of at least 256 tokens.
constexpr std::size_t kMostSharers = 16;

Error llama_failure(const Model& model, std::string_view action) {
  return {ErrorCode::kUnsupported,
          fmt::format("{}: llama.cpp cannot {}: {}", model.shards().front().name, action,
                      llama_complaint())};
}

// The successor of this call is not in b9222.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
bool decode_batch(llama_context* context, const llama_batch& batch) {
  return llama_decode(context, batch) == 0;
}
#pragma GCC diagnostic pop

/// A quantized model is left to libllama's kernels, whose rounding is part of what it computes.
Products products_for(const Model& model, Products wanted) {
  const bool has_only_floats = std::ranges::all_of(model.tensors(), [](const NamedTensor& tensor) {
    return tensor.type() == DType::F32 || tensor.type() == DType::F16 ||
           tensor.type() == DType::BF16;
  });
  return has_only_floats ? wanted : Products::kLlama;
}

}  // namespace

Runner::Runner(const Model& model, const RunnerOptions& options, Products products)
    : model_(model),
      threads_(thread_count(options.threads)),
      weights_(load(options, products), llama_model_free),
      tokenizer_(weights_.get()),
      watch_(model, llama_model_n_embd(weights_.get()), products_for(model, products), threads_),
      context_(nullptr, llama_free) {
  if (llama_model_has_encoder(weights_.get())) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{}: models with an encoder cannot be run", name()));
  }
}

Runner::~Runner() = default;

llama_model* Runner::load(const RunnerOptions& options, Products products) {
  // llama.cpp aborts on a model without a vocabulary once it is asked for tokens.
  if (!model_.metadata().contains("tokenizer.ggml.tokens")) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{}: the model has no tokenizer, so it cannot read a text", name()));
  }
  start_llama();
  llama_model_params params = llama_model_default_params();
  params.n_gpu_layers = options.gpu_layers.value_or(params.n_gpu_layers);
  static const std::array<llama_model_tensor_buft_override, 2> kExpertsOnCpu = {
      {{R"(\.ffn_\w+_(ch)?exps)", ggml_backend_cpu_buffer_type()}, {nullptr, nullptr}}};
  if (options.cpu_moe) params.tensor_buft_overrides = kExpertsOnCpu.data();
  has_prediction_layer_ = products == Products::kOwn && PredictionLayer::request(model_, params);
  llama_model* weights = llama_model_load_from_file(name().c_str(), params);
  if (weights == nullptr) throw llama_failure(model_, "load it");
  return weights;
}

std::size_t Runner::width() const { return llama_model_n_embd(weights_.get()); }

std::uint32_t Runner::longest_context() const {
  const int most = llama_model_n_ctx_train(weights_.get());
  return most > 0 ? most : std::numeric_limits<int>::max();
}

void Runner::check_context(std::uint32_t context) const {
  if (context < 2) throw Error(ErrorCode::kInvalidArgument, "a chunk needs at least 2 tokens");
  if (context > longest_context()) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("chunks of {} tokens exceed the model's context of {}; give shorter chunks",
                    context, longest_context()));
  }
}

Error Runner::not_finite() const {
  return {ErrorCode::kNotFinite, fmt::format("{}: the model gives NaN or infinite logits", name())};
}

const std::vector<SharedInput>& Runner::inputs() {
  if (!knows_inputs_) {
    std::vector<Step> batch;
    for (std::uint32_t i = 0; i < std::min(longest_context(), 32U); ++i)
      batch.push_back({0, {0, i}});
    open_slots(1, batch.size());
    if (has_prediction_layer_) PredictionLayer::keep_states(context_.get());
    watch_.begin_survey();
    run_batch(batch, 1, nullptr, {});
    if (has_prediction_layer_ && watch_.offers_state()) {
      // Anew, with that layer.
      predicts_ = true;
      slots_ = 0;
      open_slots(1, batch.size());
      watch_.begin_survey();
      run_batch(batch, 1, nullptr, {});
    }
    watch_.end_survey();
    knows_inputs_ = true;
  }
  return watch_.inputs();
}

void Runner::open_slots(std::size_t slots, std::size_t length) {
  if (slots > slots_ || length > slot_length_) open_context(slots, length, kBatchTokens, false);
}

void Runner::open_for_parts(std::size_t slots, std::size_t length, std::size_t tokens) {
  open_context(slots, length, tokens, true);
  slots_ = 0;  // Whole runs open their own.
}

void Runner::open_context(std::size_t slots, std::size_t length, std::size_t tokens,
                          bool for_parts) {
  prediction_.reset();
  context_.reset();
  slots_ = 0;
  length = (length + 255) / 256 * 256;  // As libllama pads it.
  llama_context_params params = llama_context_default_params();
  params.n_ctx = slots * length;
  params.n_seq_max = slots;
  params.kv_unified = false;  // In one cache, each token would look through all sequences.
  params.n_batch = params.n_ubatch = std::min<std::size_t>(params.n_ctx, tokens);
  // The scheduler would copy the experts that a node names, even one that is passed over.
  if (for_parts) params.op_offload = false;
  params.n_threads = params.n_threads_batch = threads_;
  params.cb_eval = GraphWatch::on_node;
  params.cb_eval_user_data = &watch_;
  context_.reset(llama_init_from_model(weights_.get(), params));
  if (!context_) throw llama_failure(model_, "run it");
  if (predicts_ && !for_parts)
    prediction_ = PredictionLayer::open(weights_.get(), context_.get(), params);
  slots_ = slots;
  slot_length_ = length;
}

void Runner::run(std::span<const Tokens> sequences, std::uint32_t first_sequence,
                 Observer* observer, const LogitsSink& sink) {
  if (observer) inputs();
  std::vector<std::uint32_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](auto i) { return sequences[i].size(); });
  for (std::span<const std::uint32_t> left = order; !left.empty();) {
    const std::size_t length = sequences[left.front()].size();
    if (length == 0) break;
    // A model without memory looks ahead too, and would see the padding.
    if (!context_) open_slots(1, length);
    const std::size_t most = llama_get_memory(context_.get()) ? kMostSharers : 1;
    const std::size_t slots =
        std::min(std::clamp<std::size_t>(kBatchTokens / length, 1, most), left.size());
    open_slots(slots, length);
    for (std::uint32_t first = 0; first < length; first += kBatchTokens) {
      std::vector<Step> batch;
      for (const std::uint32_t index : left.first(slots)) {
        const Tokens& tokens = sequences[index];
        for (std::uint32_t at = first; at < std::min(length, first + kBatchTokens); ++at) {
          batch.push_back(at < tokens.size() ? Step{tokens[at], {first_sequence + index, at}}
                                             : Step{0, {kNoSequence, at}});
        }
      }
      run_batch(batch, slots, observer, sink);
    }
    left = left.subspan(slots);
  }
}

void Runner::step(std::span<const Step> steps, Observer* observer, const LogitsSink& sink) {
  run_batch(steps, steps.size(), observer, sink);
}

void Runner::run_batch(std::span<const Step> batch, std::size_t slots, Observer* observer,
                       const LogitsSink& sink, GraphPart* part) {
  llama_memory_t memory = llama_get_memory(context_.get());
  const auto no_logits = [&] {
    return Error(ErrorCode::kUnsupported,
                 fmt::format("{}: the model does not predict the next token", name()));
  };
  if (sink.take && memory == nullptr) throw no_logits();

  const std::size_t count = batch.size();
  Tokens tokens(count);
  std::vector<llama_pos> positions(count);
  std::vector<llama_seq_id> slot_of(count);
  std::vector<llama_seq_id*> slot_lists(count);
  std::vector<std::int32_t> ones(count, 1);
  std::vector<std::int8_t> outputs(count);
  std::vector<std::uint32_t> numbers(count, NodeProduct::kPadding);
  std::vector<TokenPlace> places;
  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; i < count; ++i) {
    const TokenPlace place = batch[i].place;
    tokens[i] = batch[i].token;
    positions[i] = static_cast<llama_pos>(place.position);
    slot_of[i] = static_cast<llama_seq_id>(i / (count / slots));
    slot_lists[i] = &slot_of[i];
    if (place.position == 0 && memory) llama_memory_seq_rm(memory, slot_of[i], -1, -1);
    // The last layer and the output see only the tokens that are marked.
    const bool is_output =
        part != nullptr ? part->needs_all_outputs || i + 1 == count : observer || !sink.take;
    outputs[i] = is_output ? 1 : 0;
    if (place.sequence == kNoSequence) continue;
    numbers[i] = places.size();
    places.push_back(place);
    if (sink.take && (!sink.wants || sink.wants(place))) {
      wanted.push_back(i);
      outputs[i] = 1;
    }
  }

  if (observer) observer->begin_batch(places);
  watch_.begin(std::move(numbers), observer, !wanted.empty(), part);
  const llama_batch entries = {static_cast<std::int32_t>(count),
                               tokens.data(),
                               nullptr,
                               positions.data(),
                               ones.data(),
                               slot_lists.data(),
                               outputs.data()};
  bool went_well = decode_batch(context_.get(), entries);
  watch_.end();
  if (went_well && prediction_ && (observer || !knows_inputs_)) {
    watch_.begin_prediction();
    went_well = prediction_->follow(entries);
    watch_.end();
  }
  if (!went_well) throw llama_failure(model_, "run it");

  std::vector<LogitsSink::Row> rows;
  for (const std::size_t i : wanted) {
    const float* logits = llama_get_logits_ith(context_.get(), static_cast<std::int32_t>(i));
    if (logits == nullptr) throw no_logits();
    rows.push_back({batch[i].place, {logits, tokenizer_.size()}});
  }
  if (!rows.empty()) sink.take(rows);
}

}  // namespace quantmill
