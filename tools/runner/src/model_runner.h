// Running a model in libllama, and watching the inputs of its weight multiplications.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"

struct ggml_tensor;
struct llama_context;
struct llama_model;

namespace quantmill {

/// Activations that one or more weights are multiplied with, as the query, key and value are.
struct SharedInput {
  std::vector<std::string> weights;
  std::size_t columns = 0;
  std::size_t matrices = 0;  ///< Experts or heads, each of which sees activations of its own.
  bool has_experts = false;
};

class ModelRunner {
 public:
  /// Gets whole rows of activations for one matrix of one of inputs().
  using Observer =
      std::function<void(std::size_t input, std::size_t matrix, std::span<const float> rows)>;

  /// Loads the file of `model`, and finds its inputs. Throws kUnsupported with llama.cpp's reason.
  ModelRunner(const Model& model, std::uint32_t context, int threads);

  const std::vector<SharedInput>& inputs() const noexcept { return inputs_; }
  std::vector<std::int32_t> tokenize(const std::string& text) const;
  /// Runs one chunk of at most `context` tokens, with no memory of earlier ones.
  void run(std::vector<std::int32_t> tokens, const Observer& observer);

 private:
  static bool on_node(ggml_tensor* node, bool is_asking, void* self) noexcept;
  const NamedTensor* weight_of(const ggml_tensor* node) const;
  void find_inputs(std::uint32_t context);
  void observe(const ggml_tensor* node, std::size_t input);
  Error failure(std::string_view action) const;

  const Model& model_;
  std::unique_ptr<llama_model, void (*)(llama_model*)> weights_;
  std::unique_ptr<llama_context, void (*)(llama_context*)> context_;
  std::vector<SharedInput> inputs_;
  /// Only the first weight of each input is watched.
  std::map<const NamedTensor*, std::size_t> watched_;

  // The state of the present run. Without an observer, it notes each weight's operands.
  const Observer* observer_ = nullptr;
  std::map<const NamedTensor*, std::vector<const ggml_tensor*>> operands_;
  std::map<const NamedTensor*, SharedInput> found_;
  std::exception_ptr thrown_;
  std::vector<std::byte> activations_;
  std::vector<float> rows_;
};

}  // namespace quantmill
