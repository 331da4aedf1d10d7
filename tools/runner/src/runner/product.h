// A node of ggml's graph that multiplies a weight: its rows of input, and its result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

struct ggml_tensor;

namespace quantmill {

/// Who multiplies the weights.
enum class Products : std::uint8_t {
  kLlama,  ///< libllama, as it does for its users.
  kOwn,    ///< multiply(), for a float model in main memory. It is faster, and rounds no input.
  /// The same, with inputs that are rounded as libllama rounds them. Only the order of the sums
  /// differs from its own.
  kOwnRounded,
};

/// A tensor's bytes: in place if they are in main memory, and otherwise copied to `spare`.
const std::byte* bytes_of(const ggml_tensor* tensor, std::vector<std::byte>& spare);

/// Writes whole rows of a weight as floats, from row `first` on. Many threads may call it.
using WeightRows = std::function<void(std::uint64_t first, std::span<float> rows)>;

/// Writes the result of a node that looks rows of a weight up.
void look_up_rows(ggml_tensor* node, const WeightRows& weight);

/// Whether NodeProduct::compute() can stand in for ggml: the weight holds floats, and all is in
/// main memory.
bool can_compute(const ggml_tensor* node);

/// It is used for one node after another, and keeps its memory.
class NodeProduct {
 public:
  /// Stands for a token that only fills a batch up.
  static constexpr std::uint32_t kPadding = ~std::uint32_t{0};

  struct Row {
    std::size_t matrix;
    std::uint32_t token;
    std::size_t source;  ///< Bytes into the input.
    std::size_t target;  ///< Values into the result.
  };

  /// Sorts the node's rows of input by the matrix that they meet. `tokens` has a number or
  /// kPadding for each token of the batch.
  void gather(const ggml_tensor* node, std::span<const std::uint32_t> tokens);

  /// A matrix's rows, but for padding, and the number of each one's token.
  std::span<const float> rows(std::size_t matrix) const;
  std::span<const std::uint32_t> tokens(std::size_t matrix) const;

  /// Rounds the rows that were gathered to the type of the weight.
  void round_rows(const ggml_tensor* node);

  /// Writes the result of the node that was gathered. With `replacement` for its weight, the node
  /// may be of any type and on any device.
  void compute(ggml_tensor* node, int threads, const WeightRows* replacement = nullptr);

 private:
  struct Group {
    std::size_t first = 0;
    std::size_t count = 0;
    std::size_t real = 0;  ///< Padding comes after these.
  };

  std::size_t columns_ = 0;
  std::vector<Row> listed_;
  std::vector<Group> groups_;
  bool is_in_order_ = false;  ///< Whether the rows lie as they are needed, in input and result.
  const float* values_ = nullptr;
  std::vector<std::uint32_t> tokens_;
  std::vector<std::size_t> targets_;
  std::vector<float> gathered_;
  std::vector<std::byte> fetched_;
  std::vector<float> for_device_;
};

/// The rows of a node's input, in the order of its results. `tokens` are as NodeProduct::gather()
/// takes them.
std::vector<NodeProduct::Row> list_rows(const ggml_tensor* node,
                                        std::span<const std::uint32_t> tokens);

}  // namespace quantmill
