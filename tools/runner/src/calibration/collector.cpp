#include "calibration/collector.h"

#include <algorithm>
#include <cmath>

#include "linear_algebra.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {
namespace {

/// With fewer rows at a time, adding to the moments is bound by memory.
constexpr std::size_t kRowsAtOnce = 64;
/// Experts are many and alike, so each needs fewer.
constexpr std::size_t kHeldOutRows = 128;
constexpr std::size_t kHeldOutRowsOfExpert = 32;
/// Where the tokens are for the moments too, at most one in eight is held out.
constexpr std::uint32_t kHighestSharedLot = UINT32_MAX / 8;

void add_squares(ColumnSquares& squares, std::span<const float> row) {
  for (std::size_t i = 0; i < row.size(); ++i) squares.sums[i] += double{row[i]} * row[i];
  squares.tokens += 1;
}

}  // namespace

MatrixRecord::MatrixRecord(const SharedInput& input, std::size_t width)
    : plain{std::vector<double>(input.columns)},
      weighted(plain),
      moments(input.columns, width),
      most_held_out(moments.width() == 0 ? 0
                    : input.matrices > 1 ? kHeldOutRowsOfExpert
                                         : kHeldOutRows) {}

std::uint64_t MatrixRecord::bytes() const noexcept {
  const std::size_t rows = moments.width() == 0 ? 0 : most_held_out + kRowsAtOnce;
  return sizeof(float) * (moments.size() + rows * moments.columns());
}

Collector::Collector(Runner& runner, Records& records)
    : records_(records), threads_(share_blas(runner.threads())), weights_(runner) {
  for (const SharedInput& input : runner.inputs()) reaches_.push_back(reach_of(input));
}

void Collector::begin(const Purpose& purpose, double sequence_length) {
  purpose_ = purpose;
  weights_.set_sequence_length(sequence_length);
}

void Collector::finish() {
  weigh_fresh_rows();
  std::vector<MatrixRecord*> waiting;
  for (std::vector<MatrixRecord>& matrices : records_) {
    for (MatrixRecord& record : matrices) {
      if (!record.waiting.empty()) waiting.push_back(&record);
    }
  }
  add_to_moments(waiting);
}

void Collector::begin_batch(std::span<const TokenPlace> tokens) {
  weigh_fresh_rows();
  weights_.begin_batch(tokens);
  lots_.clear();
  for (const TokenPlace& token : tokens)
    lots_.push_back(checksum_of(std::as_bytes(std::span(&token, 1))) >> 32);
}

// A row's weight depends on the residual that its products have just reached.
void Collector::see_residual(std::span<const float> mean_squares) {
  weights_.see_residual(mean_squares);
  weigh_fresh_rows();
}

void Collector::see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                         std::span<const std::uint32_t> tokens) {
  MatrixRecord& record = records_[input][matrix];
  if (record.fresh_tokens.empty()) fresh_.push_back({&record, reaches_[input]});
  record.fresh_tokens.insert(record.fresh_tokens.end(), tokens.begin(), tokens.end());
  record.waiting.reserve(record.waiting.size() + rows.size());
  record.waiting.insert(record.waiting.end(), rows.begin(), rows.end());
}

void Collector::weigh_fresh_rows() {
  parallel_for(fresh_.size(), threads_,
               [&](std::size_t i) { weigh(*fresh_[i].record, fresh_[i].reach); });
  std::vector<MatrixRecord*> full;
  for (const Fresh& fresh : fresh_) {
    const MatrixRecord& record = *fresh.record;
    if (record.moments.width() == 0 ||
        record.waiting.size() >= kRowsAtOnce * record.moments.columns()) {
      full.push_back(fresh.record);
    }
  }
  fresh_.clear();
  add_to_moments(full);
}

void Collector::weigh(MatrixRecord& record, Reach reach) const {
  const std::size_t columns = record.moments.columns();
  std::size_t kept = record.waiting.size() - record.fresh_tokens.size() * columns;
  std::size_t at = kept;
  for (const std::uint32_t token : record.fresh_tokens) {
    const std::span row = std::span(record.waiting).subspan(at, columns);
    at += columns;
    if (purpose_.imatrix) add_squares(record.plain, row);
    const float factor = std::sqrt(weights_.of(token, reach));
    if (factor != 1) {
      for (float& value : row) value *= factor;
    }
    if (!offer_to_hold_out(record, token, row) || !purpose_.moments) continue;
    add_squares(record.weighted, row);
    if (kept + columns != at) std::ranges::copy(row, &record.waiting[kept]);
    kept += columns;
  }
  record.waiting.resize(kept);
  record.fresh_tokens.clear();
}

bool Collector::offer_to_hold_out(MatrixRecord& record, std::uint32_t token,
                                  std::span<float> row) const {
  const std::uint32_t lot = lots_[token];
  if (!purpose_.holding_out || record.most_held_out == 0 || weights_.is_sink(token) ||
      (purpose_.moments && lot > kHighestSharedLot)) {
    return true;
  }
  if (record.lots.size() < record.most_held_out) {
    record.lots.push_back(lot);
    record.held_out.insert(record.held_out.end(), row.begin(), row.end());
    return false;
  }
  const auto highest = std::ranges::max_element(record.lots);
  if (lot < *highest) {
    *highest = lot;
    std::swap_ranges(row.begin(), row.end(),
                     &record.held_out[(highest - record.lots.begin()) * row.size()]);
  }
  return true;
}

void Collector::add_to_moments(std::span<MatrixRecord* const> records) const {
  std::vector<std::pair<MatrixRecord*, std::size_t>> strips;
  for (MatrixRecord* record : records) {
    record->moments.allocate();
    for (std::size_t i = 0; i < record->moments.strips(); ++i) strips.emplace_back(record, i);
  }
  parallel_for(strips.size(), threads_, [&](std::size_t i) {
    strips[i].first->moments.add(strips[i].first->waiting, strips[i].second);
  });
  for (MatrixRecord* record : records) record->waiting = std::vector<float>();
}

}  // namespace quantmill
