#include "stages/walk.h"

#include <algorithm>
#include <cmath>

#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {
namespace {

constexpr std::size_t kHeldOutTokens = 128;
/// Experts are many and alike, so each needs fewer.
constexpr std::size_t kHeldOutRowsOfExpert = 32;
/// Where the tokens are for fitting too, at most one in eight is held out.
constexpr std::uint32_t kHighestSharedLot = UINT32_MAX / 8;

std::vector<Tokens> tokens_of(std::span<const Lesson> lessons) {
  std::vector<Tokens> sequences(lessons.size());
  std::ranges::transform(lessons, sequences.begin(), &Lesson::tokens);
  return sequences;
}

}  // namespace

Walk::Walk(Runner& runner, std::span<const Lesson> lessons, std::function<void()> poll)
    : runner_(runner),
      lessons_(lessons),
      first_is_sink_(TokenWeights::first_token_is_sink(runner)),
      stages_(runner, tokens_of(lessons), std::move(poll)),
      weights_(stages_.places(), first_is_sink_) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> lots;
  for (std::uint32_t token = 0; token < stages_.places().size(); ++token) {
    const std::uint32_t lot = checksum_of(std::as_bytes(stages_.places().subspan(token, 1))) >> 32;
    const Lesson& lesson = lesson_of(token);
    if (lesson.for_holding_out && (!lesson.for_fitting || lot <= kHighestSharedLot))
      lots.emplace_back(lot, token);
  }
  std::ranges::sort(lots);
  for (const auto& [lot, token] : lots) by_lot_.push_back(token);
}

Stream Walk::advance(const Stream& stream, std::size_t stage) {
  Stream next = stages_.advance(stream, stage, {.observer = &weights_});
  weights_.settle();
  return next;
}

// A row's weight depends on the residual that its products reach, so the stream runs a stage ahead.
bool Walk::next() {
  if (ahead_.stage) ++stage_;
  if (stage_ >= stages_.size()) return false;
  here_ = ahead_.stage ? std::move(ahead_) : advance({}, 0);
  reach_ = reach_of(input());
  ahead_ = {.stage = stage_ + 1};
  if (stage_ + 1 < stages_.size()) ahead_ = advance(here_, stage_ + 1);
  hold_out();
  return true;
}

void Walk::hold_out() {
  const std::size_t tokens = stages_.places().size();
  std::size_t rows = 0;
  double gates = 0;
  for (const std::vector<InputRow>& matrix : here_.rows) {
    rows += matrix.size();
    for (const InputRow& row : matrix) gates += double{row.gate} * row.gate;
  }
  usual_gate_ = gates > 0 ? static_cast<float>(std::sqrt(gates / static_cast<double>(rows))) : 1;
  std::size_t left = std::max(
      kHeldOutTokens, kHeldOutRowsOfExpert * here_.rows.size() * tokens / std::max(rows, tokens));
  is_held_out_.assign(tokens, false);
  for (const std::uint32_t token : by_lot_) {
    if (left == 0) break;
    if (weights_.is_sink(token)) continue;
    is_held_out_[token] = true;
    --left;
  }
}

RowSet Walk::weigh(std::span<const InputRow> rows) const {
  RowSet set;
  const bool has_gates =
      std::ranges::any_of(rows, [](const InputRow& row) { return row.gate != 1; });
  for (const InputRow& row : rows) {
    const float gate = has_gates ? std::abs(row.gate) / usual_gate_ : 1;
    const WeightedRow weighted = {row.values, std::sqrt(weights_.of(row.token, reach_)) * gate};
    if (is_held_out_[row.token]) {
      set.held_out.push_back(weighted);
    } else if (lesson_of(row.token).for_fitting) {
      set.fitted.push_back(weighted);
    }
  }
  return set;
}

std::vector<WeightedRow> Walk::for_imatrix(std::span<const InputRow> rows) const {
  std::vector<WeightedRow> plain;
  for (const InputRow& row : rows) {
    if (lesson_of(row.token).for_imatrix) plain.push_back({row.values});
  }
  return plain;
}

}  // namespace quantmill
