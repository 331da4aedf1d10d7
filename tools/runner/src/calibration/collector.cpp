#include "calibration/collector.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/vector_math.h"

namespace quantmill {

void ColumnSums::add(std::size_t matrix, std::span<const WeightedRow> rows) {
  const std::size_t columns = input_->columns;
  const std::span sums = values().subspan(matrix * (columns + 1), columns + 1);
  for (const WeightedRow& row : rows)
    add_squares({row.values, columns}, row.factor * row.factor, sums);
  sums.back() += static_cast<double>(rows.size());
}

void ColumnSums::add_means(std::size_t matrix, std::span<const double> means, double tokens) {
  const std::span sums = values().subspan(matrix * (input_->columns + 1), input_->columns + 1);
  for (std::size_t i = 0; i < means.size(); ++i) sums[i] += tokens * means[i];
  sums.back() += tokens;
}

bool ColumnSums::is_empty() const noexcept {
  return std::ranges::all_of(values_, [](double sum) { return sum == 0; });
}

SquareSums ColumnSums::result() const {
  SquareSums sums;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const bool is_count = i % (input_->columns + 1) == input_->columns;
    if (std::isfinite((is_count ? sums.tokens : sums.squares).emplace_back(values_[i]))) continue;
    throw Error(ErrorCode::kNotFinite,
                fmt::format("the model gives NaN or infinite inputs to tensor \"{}\"",
                            input_->weights.front()));
  }
  return sums;
}

void Collector::see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                         std::span<const std::uint32_t> tokens) {
  std::vector<WeightedRow> listed;
  for (std::size_t i = 0; i < tokens.size(); ++i)
    listed.push_back({&rows[i * inputs[input].columns]});
  sums[input].add(matrix, listed);
}

}  // namespace quantmill
