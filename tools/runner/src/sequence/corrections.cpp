#include "sequence/corrections.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "linear_algebra.h"

namespace quantmill {
namespace {

/// The most of each kind of correction that is made. Other texts differ more from the calibration's
/// than its held-out tokens do.
constexpr double kMostOfInputs = 0.75;
constexpr double kMostOfOutcome = 1;
/// Each expert is fitted to its own share of the drift, but predicts another part than the others.
constexpr double kMostOfExperts = 2;

/// Sums over held-out tokens, from which the best factor for a prediction follows.
struct Agreement {
  void add(std::span<const float> predicted, const float* clean, const float* quantized,
           double weight) {
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      with_drift += weight * predicted[i] * (clean[i] - quantized[i]);
      with_itself += weight * predicted[i] * predicted[i];
    }
  }

  float factor_up_to(double most) const {
    const double best = with_drift / with_itself;
    return std::isfinite(best) ? static_cast<float>(std::clamp(best, 0.0, most)) : 0;
  }

  double with_drift = 0;
  double with_itself = 0;
};

/// A·x for each row x, without its weight.
std::vector<float> predictions(std::span<const float> matrix, std::size_t columns,
                               std::span<const WeightedRow> rows) {
  const std::size_t outputs = matrix.size() / columns;
  std::vector<float> inputs;
  for (const WeightedRow& row : rows) inputs.insert(inputs.end(), row.values, row.values + columns);
  std::vector<float> result(rows.size() * outputs);
  multiply_rows({inputs.data(), rows.size(), columns, columns},
                {matrix.data(), outputs, columns, columns}, result.data(), outputs);
  return result;
}

std::span<const InputRow> rows_of_all_tokens(const Stream& stream) {
  return stream.rows.size() == 1 ? stream.rows[0] : stream.shared_rows;
}

}  // namespace

void Correction::apply(std::size_t place, std::size_t first_row, std::size_t columns,
                       std::span<float> rows) const {
  std::vector<float> products;
  std::span<const float> change;
  if (!of_inputs.empty()) {
    products.resize(rows.size());
    multiply_rows({rows.data(), rows.size() / columns, columns, columns},
                  {of_inputs.data(), columns, columns, columns}, products.data(), columns);
    change = products;
  } else if (place < of_matrices.size() && !of_matrices[place].empty()) {
    change = std::span(of_matrices[place]).subspan(first_row * columns, rows.size());
  }
  for (std::size_t i = 0; i < change.size(); ++i) rows[i] += change[i];
}

bool Drift::aims_at_outcome(Walk& walk, std::size_t outputs) {
  const SharedInput& input = walk.input();
  return input.weights.size() == 1 && walk.outcome().length == outputs &&
         (input.has_experts || (input.matrices == 1 && outputs <= 2 * input.columns));
}

Drift::Drift(Walk& walk, const Stream& stream, std::size_t outputs)
    : walk_(walk), stream_(stream), outputs_(outputs) {
  if (!aims_at_outcome(walk, outputs)) return;
  outcome_ = walk.stages().outcome(stream);
  gain_ = walk.stages().gain_of(walk.stage()).value_or(1);
}

Correction Drift::of_inputs(const Regression& regression, int threads) const {
  const std::size_t columns = walk_.input().columns;
  const RowSet clean = walk_.weigh(rows_of_all_tokens(walk_.stream()));
  const RowSet own = walk_.weigh(rows_of_all_tokens(stream_));
  const auto drift_of = [&](std::size_t row, std::span<float> drift) {
    for (std::size_t i = 0; i < columns; ++i)
      drift[i] = clean.fitted[row].values[i] - own.fitted[row].values[i];
  };
  std::vector<float> matrix = regression.fit(own.fitted, columns, drift_of, threads);

  const std::vector<float> predicted = predictions(matrix, columns, own.held_out);
  Agreement agreement;
  for (std::size_t row = 0; row < own.held_out.size(); ++row) {
    agreement.add(std::span(predicted).subspan(row * columns, columns), clean.held_out[row].values,
                  own.held_out[row].values, walk_.weight_of(own.held_out[row].token));
  }
  const float factor = agreement.factor_up_to(kMostOfInputs);
  if (factor == 0) return {};
  for (std::size_t i = 0; i < columns; ++i) {
    for (std::size_t j = 0; j < i; ++j) std::swap(matrix[i * columns + j], matrix[j * columns + i]);
  }
  for (float& value : matrix) value *= factor;
  return {.of_inputs = std::move(matrix)};
}

// A token's outcome is off by D. Its expert with the gate g is to add D·g / Σg² to its result.
Correction Drift::of_outcome(std::span<const std::optional<Regression>> regressions,
                             std::size_t first, const StageMoments& moments) const {
  const std::vector<const float*>& clean = walk_.outcome().rows;
  std::vector<float> squared_gates(clean.size());
  for (const std::vector<InputRow>& rows : stream_.rows) {
    for (const InputRow& row : rows) squared_gates[row.token] += row.gate * row.gate;
  }
  Correction correction = {.of_matrices = std::vector<std::vector<float>>(regressions.size())};
  std::vector<std::vector<WeightedRow>> held_out(regressions.size());
  std::vector<std::vector<float>> predicted(regressions.size());
  moments.for_each(0, regressions.size(), [&](std::size_t place, int threads) {
    const std::optional<Regression>& regression = regressions[place];
    if (!regression) return;
    RowSet rows = walk_.weigh(stream_.rows[first + place]);
    const auto share_of_drift = [&](std::size_t row, std::span<float> drift) {
      const std::uint32_t token = rows.fitted[row].token;
      const float all = gain_ * squared_gates[token];
      const float share = all != 0 ? rows.fitted[row].gate / all : 0;
      const float* wanted = clean[token];
      const float* found = outcome_.rows[token];
      for (std::size_t i = 0; i < drift.size(); ++i) drift[i] = share * (wanted[i] - found[i]);
    };
    correction.of_matrices[place] = regression->fit(rows.fitted, outputs_, share_of_drift, threads);
    predicted[place] =
        predictions(correction.of_matrices[place], walk_.input().columns, rows.held_out);
    held_out[place] = std::move(rows.held_out);
  });

  std::map<std::uint32_t, std::vector<float>> by_token;
  for (std::size_t place = 0; place < held_out.size(); ++place) {
    for (std::size_t row = 0; row < held_out[place].size(); ++row) {
      std::vector<float>& sum = by_token[held_out[place][row].token];
      sum.resize(outputs_);
      const float factor = gain_ * held_out[place][row].gate;
      for (std::size_t i = 0; i < outputs_; ++i)
        sum[i] += factor * predicted[place][row * outputs_ + i];
    }
  }
  Agreement agreement;
  for (const auto& [token, sum] : by_token)
    agreement.add(sum, clean[token], outcome_.rows[token], walk_.weight_of(token));
  const float factor =
      agreement.factor_up_to(walk_.input().has_experts ? kMostOfExperts : kMostOfOutcome);
  if (factor == 0) return {};
  for (std::vector<float>& matrix : correction.of_matrices) {
    for (float& value : matrix) value *= factor;
  }
  return correction;
}

}  // namespace quantmill
