// The sums of an imatrix, gathered while the model runs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "factoring/moments.h"
#include "quantmill/tools/plan/calibration.h"
#include "runner/observer.h"

namespace quantmill {

/// For each matrix of an input: each column's sum of squares, and then the number of rows.
class ColumnSums {
 public:
  explicit ColumnSums(const SharedInput& input)
      : input_(&input), values_(input.matrices * (input.columns + 1)) {}

  void add(std::size_t matrix, std::span<const WeightedRow> rows);
  /// As if `tokens` more rows had come, with these mean squares.
  void add_means(std::size_t matrix, std::span<const double> means, double tokens);
  std::span<double> values() noexcept { return values_; }
  bool is_empty() const noexcept;
  /// Throws kNotFinite.
  SquareSums result() const;

 private:
  const SharedInput* input_;
  std::vector<double> values_;
};

/// Sums all rows that it is shown.
struct Collector final : Observer {
  /// The inputs must outlive it.
  explicit Collector(std::span<const SharedInput> all)
      : inputs(all), sums(all.begin(), all.end()) {}

  void begin_batch(std::span<const TokenPlace> /*tokens*/) override {}
  void see_residual(std::span<const float> /*mean_squares*/) override {}
  void see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                std::span<const std::uint32_t> tokens) override;

  std::span<const SharedInput> inputs;
  std::vector<ColumnSums> sums;  ///< For each input.
};

}  // namespace quantmill
