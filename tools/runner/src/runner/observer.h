// What can be seen of a model while it runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace quantmill {

/// Activations that one or more weights are multiplied with, as the query, key and value are.
struct SharedInput {
  std::vector<std::string> weights;
  std::size_t columns = 0;
  std::size_t matrices = 0;  ///< Experts or heads, each of which sees activations of its own.
  bool has_experts = false;
  std::size_t values_per_token = 0;
};

/// A token of the batch that is being run.
struct TokenPlace {
  std::uint32_t sequence;  ///< Unique over a whole corpus.
  std::uint32_t position;
};

/// It is called on the thread that runs the model, while the others rest. Spans last for the call.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void begin_batch(std::span<const TokenPlace> tokens) = 0;
  /// Each token's mean square of the residual stream, wherever a branch begins: about twice a
  /// layer, before that branch's products. The last norm, which works in place, does not count.
  virtual void see_residual(std::span<const float> mean_squares) = 0;
  /// Whole rows for one matrix of one of Runner::inputs(), and the batch's token of each row.
  virtual void see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                        std::span<const std::uint32_t> tokens) = 0;
};

}  // namespace quantmill
