// Running a model in libllama: its logits, and the inputs of its weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quantmill/calibrate/runner_options.h"
#include "quantmill/gguf/model.h"
#include "runner/graph_watch.h"
#include "runner/observer.h"
#include "runner/tokenizer.h"

struct llama_context;

namespace quantmill {

class PredictionLayer;

/// Which logits are wanted, and who gets them.
struct LogitsSink {
  struct Row {
    TokenPlace place;
    std::span<const float> logits;  ///< For the token that follows.
  };
  std::function<bool(TokenPlace)> wants = {};
  /// Gets those of one batch, which last for the call.
  std::function<void(std::span<const Row>)> take = {};
};

class Runner {
 public:
  /// The sequence of tokens that only fill a batch up.
  static constexpr std::uint32_t kNoSequence = ~std::uint32_t{0};

  /// The next token of the sequence in a slot.
  struct Step {
    Token token;
    TokenPlace place;
  };

  /// Loads the file of `model`, which must outlive it. Throws kUnsupported with llama.cpp's reason.
  Runner(const Model& model, const RunnerOptions& options, Products products);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const std::string& name() const { return model_.shards().front().name; }
  int threads() const noexcept { return threads_; }
  const ModelTokenizer& tokenizer() const noexcept { return tokenizer_; }
  /// Of the residual stream.
  std::size_t width() const;
  /// The most tokens in a sequence that the model was made for.
  std::uint32_t longest_context() const;
  /// Whether it adds a learnt vector for each position to the residual stream, as GPT-2 does.
  bool has_learnt_positions() const { return model_.find("position_embd.weight") != nullptr; }
  /// Throws kInvalidArgument if chunks of this length are too long for the model, or too short.
  void check_context(std::uint32_t context) const;

  /// What to throw for logits that have no softmax.
  Error not_finite() const;

  /// The first call finds them, by running a few tokens. With Products::kOwn they include those
  /// of a prediction layer, where libllama can run it.
  const std::vector<SharedInput>& inputs();

  /// Whether they include those.
  bool predicts() {
    inputs();
    return predicts_;
  }

  /// Runs whole sequences, each with no memory of the others, and numbers them from
  /// `first_sequence`. The longest go first, and short ones share a batch. Without a sink, the
  /// output matrix's input is observed but its product is not computed.
  void run(std::span<const Tokens> sequences, std::uint32_t first_sequence, Observer* observer,
           const LogitsSink& sink = {});

  /// Makes room to step() through this many sequences of up to `length` tokens side by side.
  void open_slots(std::size_t slots, std::size_t length);
  /// Runs one token in each of the first slots. At position 0 a slot forgets what it held. With an
  /// observer, inputs() must have been called before open_slots().
  void step(std::span<const Step> steps, Observer* observer, const LogitsSink& sink);

  /// Makes just enough room for run_part(), with whole sequences in batches of up to `tokens`.
  void open_for_parts(std::size_t slots, std::size_t length, std::size_t tokens);
  /// Runs the part's nodes on equally many tokens in each slot, one slot's after the other's.
  void run_part(std::span<const Step> batch, std::size_t slots, GraphPart& part, Observer* observer,
                const LogitsSink& sink) {
    run_batch(batch, slots, observer, sink, &part);
  }
  /// The one of inputs() that a node multiplies by a weight, if any.
  std::optional<std::size_t> input_of(const ggml_tensor* node) const {
    return watch_.input_of(node);
  }

 private:
  void open_context(std::size_t slots, std::size_t length, std::size_t tokens, bool for_parts);
  llama_model* load(const RunnerOptions& options, Products products);
  /// Runs equally many tokens in each of the first `slots`, one slot's after the other's. Every
  /// kind of libllama's memory takes such a batch whole and in this order, so rows can be told by
  /// their place.
  void run_batch(std::span<const Step> batch, std::size_t slots, Observer* observer,
                 const LogitsSink& sink, GraphPart* part = nullptr);

  const Model& model_;
  int threads_;
  bool has_prediction_layer_ = false;
  std::unique_ptr<llama_model, void (*)(llama_model*)> weights_;
  ModelTokenizer tokenizer_;
  GraphWatch watch_;
  bool knows_inputs_ = false;
  bool predicts_ = false;
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  std::unique_ptr<PredictionLayer> prediction_;
  std::size_t slots_ = 0;
  std::size_t slot_length_ = 0;
};

}  // namespace quantmill
