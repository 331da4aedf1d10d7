#include "budget/rounding_trial.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "importance/encoder_weights.h"
#include "quantmill/quant/distortion.h"
#include "quantmill/tensor/pages.h"
#include "source/value_sample.h"

namespace quantmill {
namespace {

/// Of longer rows, only this many columns are looked at.
constexpr std::uint64_t kMostSampledColumns = 1 << 15;

/// One row in 512, which keeps planning well below the time of a run, and at least enough for a
/// small tensor's error to be known to a few percent.
std::uint64_t rows_to_sample(std::uint64_t rows, std::uint64_t columns) {
  constexpr std::uint64_t kFewestRows = 16;
  constexpr std::uint64_t kFewestValues = 1 << 15;
  constexpr std::uint64_t kMostValues = 1 << 19;
  const std::uint64_t wanted = std::max({kFewestRows, kFewestValues / columns, rows / 512});
  return std::min({rows, wanted, kMostValues / columns});
}

/// Row `index` of `count`: one from each equal run of rows, at a place that avoids any period.
std::uint64_t sampled_row(std::uint64_t rows, std::uint64_t count, std::uint64_t index) {
  const std::uint64_t run = rows / count;
  const std::uint64_t scattered = (index + 1) * 0x9E3779B97F4A7C15 >> 32;
  return index * run + std::min(index, rows % count) + scattered % run;
}

/// Puts one panel's pivots in the order of the columns and in the units of the importance.
/// A pivot is at most 1 + importance / unit, and for the column that is rounded last just that.
void restore_pivots(std::span<const float> importance, std::span<const std::int32_t> order,
                    std::span<const float> stored, std::span<const float> stored_joint,
                    std::span<float> pivots, std::span<float> joint_pivots,
                    std::span<float> damping) {
  const auto column = [&](std::size_t place) {
    return order[place / Feedback::kGroup] * Feedback::kGroup + place % Feedback::kGroup;
  };
  constexpr float kLeastTellingPivot = 1.01F;
  std::optional<float> unit;
  for (std::size_t i = 0; i < importance.size(); ++i) {
    if (stored[i] < kLeastTellingPivot) continue;
    const float bound = importance[column(i)] / (stored[i] - 1);
    unit = std::min(unit.value_or(bound), bound);
  }
  for (std::size_t i = 0; unit && i < importance.size(); ++i) {
    pivots[column(i)] = stored[i] * *unit;
    joint_pivots[column(i)] = stored_joint[i] * *unit;
    damping[column(i)] = *unit;
  }
}

/// The weights of the columns of one matrix.
struct ColumnWeights {
  std::vector<float> importance;
  std::vector<float> clipped;
  std::vector<float> pivots;
  std::vector<float> joint_pivots;
  std::vector<float> for_encoder;
  std::vector<float> damping;
};

void add_feedback(ColumnWeights& weights, const StoredFeedback& stored) {
  // The carry is large, and of no use here.
  populate_pages(stored.order.bytes());
  populate_pages(stored.pivots.bytes());
  const std::span order = stored.order.values<std::int32_t>();
  const std::span both = stored.pivots.values<float>();
  for (std::size_t first = 0; first < both.size() / 2; first += stored.width) {
    const std::size_t size = std::min(stored.width, both.size() / 2 - first);
    if (first + size > weights.importance.size()) break;
    restore_pivots(std::span(weights.importance).subspan(first, size),
                   order.subspan(first / Feedback::kGroup), both.subspan(first),
                   both.subspan(both.size() / 2 + first), std::span(weights.pivots).subspan(first),
                   std::span(weights.joint_pivots).subspan(first),
                   std::span(weights.damping).subspan(first));
  }
  release_pages_around(stored.pivots.bytes());
}

ColumnWeights column_weights(const Importance& entry, const Shape& shape, std::uint64_t matrix,
                             std::size_t columns) {
  std::vector<float> importance(columns);
  entry.read(matrix * shape.row_length(), importance);

  std::vector<float> known = importance;
  std::erase(known, 0.0F);
  if (known.empty()) std::ranges::fill(importance, known.emplace_back(1.0F));
  const auto ninth_decile = known.begin() + std::ssize(known) * 9 / 10;
  std::ranges::nth_element(known, ninth_decile);
  const float limit = *ninth_decile;
  // Each expert's inputs have a size of their own, and those of one that was never reached have
  // none. So all experts count alike.
  const float unit = shape.matrices() > 1 ? limit : 1;
  constexpr float kLargestWeight = 1e15F;  // Times a pivot, it is still a float.
  for (float& weight : importance) weight = std::min(weight / unit, kLargestWeight);

  ColumnWeights weights{importance, importance, importance,
                        importance, importance, std::vector<float>(columns)};
  read_encoder_weights(entry, matrix * shape.row_length(), weights.for_encoder);
  for (float& weight : weights.clipped) weight = std::min(weight, limit / unit);
  const std::uint64_t first_row = matrix * (shape.rows() / shape.matrices());
  if (const StoredFeedback* stored = entry.feedback_for(shape, first_row)) {
    add_feedback(weights, *stored);
  }
  return weights;
}

constexpr std::size_t kShortInputBlock = 32;
constexpr std::size_t kLongInputBlock = 256;

/// The squared error of a row's product if inputs with these mean squares are rounded in blocks,
/// each in 127 steps up to its largest.
double input_error(std::span<const float> row, std::span<const float> squares, std::size_t block) {
  // Of normal values, the largest square in a block is about this many mean ones.
  const double spread = block == kShortInputBlock ? 5.7 : 9.3;
  double error = 0;
  for (std::size_t first = 0; first + block <= squares.size(); first += block) {
    double weights = 0;
    double total = 0;
    double largest = 0;
    for (std::size_t i = first; i < first + block; ++i) {
      weights += double{row[i]} * row[i];
      total += squares[i];
      largest = std::max<double>(largest, squares[i]);
    }
    largest += spread * (total - largest) / static_cast<double>(block);
    error += weights * largest / (12 * 127 * 127);
  }
  return error;
}

void append(std::vector<float>& all, std::span<const float> more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

RoundingTrial::RoundingTrial(const TensorSource& source, const Importance* importance) {
  const Shape& shape = source.shape();
  const std::uint64_t columns = std::min(shape.row_length(), kMostSampledColumns);
  rows_ = rows_to_sample(shape.rows(), columns);

  SourceReader reader;
  std::vector<float> values(columns);
  std::optional<std::uint64_t> weights_of;
  ColumnWeights weights;
  std::vector<double> signals;
  for (std::uint64_t i = 0; i < rows_; ++i) {
    const std::uint64_t row = sampled_row(shape.rows(), rows_, i);
    read_finite_values(reader, source, row * shape.row_length(), values);
    const std::uint64_t matrix = row / (shape.rows() / shape.matrices());
    if (importance != nullptr && weights_of != matrix) {
      weights = column_weights(*importance, shape, matrix, columns);
      weights_of = matrix;
    }
    Distortion signal;
    signal.add(values, values, weights.clipped);
    signals.push_back(signal.squared_signal);
    // A guess knows the gains, and the encoder's weights also how huge the inputs behind them get.
    const std::span squares =
        importance != nullptr && importance->guessed ? weights.for_encoder : weights.importance;
    short_block_error_ += input_error(values, squares, kShortInputBlock);
    long_block_error_ += input_error(values, squares, kLongInputBlock);
    append(values_, values);
    append(importance_, weights.importance);
    append(encoder_weights_, weights.for_encoder);
    if (importance != nullptr && importance->feedback) {
      append(pivots_, weights.pivots);
      append(joint_pivots_, weights.joint_pivots);
      append(damping_, weights.damping);
    }
  }
  squared_signal_ =
      std::accumulate(signals.begin(), signals.end(), 0.0) / static_cast<double>(rows_);
  const auto middle = signals.begin() + std::ssize(signals) / 2;
  std::ranges::nth_element(signals, middle);
  median_squared_signal_ = *middle;
}

double RoundingTrial::squared_input_error(DType type) const noexcept {
  if (!is_quantized(type)) return 0;
  return (block_values(type) == kLongInputBlock ? long_block_error_ : short_block_error_) /
         static_cast<double>(rows_);
}

std::optional<RoundingError> RoundingTrial::error(DType type, Effort effort,
                                                  bool with_any_feedback) const {
  const bool fed_back = with_any_feedback && !pivots_.empty() && takes_feedback(type);
  const std::vector<float>& weights = !fed_back            ? importance_
                                      : has_codebook(type) ? joint_pivots_
                                                           : pivots_;
  std::vector<std::byte> blocks(byte_size(type, values_.size()));
  try {
    // As one long row, the values of all experts fill the encoder's vectors together.
    encode(type, values_, values_.size(), blocks, {fed_back ? weights : encoder_weights_, effort});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kValueTooLarge) throw;
    return std::nullopt;
  }
  std::vector<float> decoded(values_.size());
  decode(type, blocks, decoded);
  // The damping is in no input. Counted as if it were, it would make a matrix that feedback helps
  // little look several times as lossy as without it.
  std::vector<float> costs = weights;
  for (std::size_t i = 0; fed_back && i < costs.size(); ++i)
    costs[i] = std::max(costs[i] - damping_[i], 0.0F);
  Distortion distortion;
  distortion.add(values_, decoded, costs);
  Distortion unweighted;
  unweighted.add(values_, decoded);
  const auto rows = static_cast<double>(rows_);
  return RoundingError{distortion.squared_error / rows, unweighted.squared_error / rows};
}

}  // namespace quantmill
