#include "run/schedule.h"

#include <algorithm>
#include <unordered_map>

namespace quantmill {
namespace {

// Each is a multiple of every type's block.
constexpr std::uint64_t kPieceValues = 1 << 21;
constexpr std::uint64_t kTileValues = 1 << 17;
constexpr std::uint64_t kLongestWholeRow = 1 << 16;
constexpr std::uint64_t kRowsPerStep = 16;  ///< What the encoders are fastest at.

// Costs are rough nanoseconds on one core. They steer only the deal among hosts and the time left.
constexpr double kCostPerByte = 0.25;
constexpr double kLargestRunCost = 2e8;
constexpr double kRunsPerMember = 64;

double transfer_cost(DType type) { return kCostPerByte * bits_per_value(type) / 8; }

/// As many steps of rows as `values` holds, and at least one.
std::uint64_t in_whole_rows(std::uint64_t values, std::uint64_t row_length) {
  if (row_length == 0 || row_length > kLongestWholeRow) return values;
  const std::uint64_t step = kRowsPerStep * row_length;
  return std::max(step, values / step * step);
}

/// A plan may have been filled in by hand.
void check_importance(const PlannedTensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.elements() > 0 && tensor.importance && !tensor.importance->fits(shape)) {
    throw Error(ErrorCode::kSizeMismatch,
                tensor.source.values->place() + ": its importance does not fit it");
  }
}

Encoding& encoding_for(Job& job, const PlannedTensor& tensor) {
  const Encoding wanted{tensor.type, tensor.is_copy(),
                        tensor.is_copy() ? nullptr : tensor.importance.get()};
  for (Encoding& encoding : job.encodings) {
    if (encoding.type == wanted.type && encoding.is_copy == wanted.is_copy &&
        encoding.importance == wanted.importance) {
      return encoding;
    }
  }
  if (!wanted.is_copy) job.cost_per_value += encoding_cost(wanted.type);
  return job.encodings.emplace_back(wanted);
}

}  // namespace

std::vector<Job> jobs_of(const Plan& plan) {
  std::vector<Job> jobs;
  std::unordered_map<const TensorSource*, std::size_t> job_by_source;
  for (std::size_t output = 0; output < plan.outputs.size(); ++output) {
    std::uint64_t pieces = 0;
    for (const PlannedTensor& tensor : plan.outputs[output].tensors) {
      check_importance(tensor);
      const Shape& shape = tensor.shape();
      const auto [place, is_new] = job_by_source.emplace(tensor.source.values.get(), jobs.size());
      if (is_new) {
        jobs.push_back({.source = tensor.source.values.get(),
                        .stored_type = tensor.source.stored_type,
                        .piece_values = in_whole_rows(kPieceValues, shape.row_length()),
                        .tile_values = in_whole_rows(kTileValues, shape.row_length()),
                        .cost_per_value = transfer_cost(tensor.source.stored_type)});
      }
      Job& job = jobs[place->second];
      job.cost_per_value += transfer_cost(tensor.type);
      encoding_for(job, tensor).destinations.push_back({output, &tensor, pieces});
      pieces += (shape.elements() + job.piece_values - 1) / job.piece_values;
    }
  }
  return jobs;
}

Share::Share(const std::vector<Job>& jobs, std::size_t rank, std::size_t team_size)
    : jobs_(jobs), rank_(rank), loads_(team_size) {
  double total = 0;
  for (const Job& job : jobs) {
    total += static_cast<double>(job.source->shape().elements()) * job.cost_per_value;
  }
  // Long runs keep each host's reads sequential, and short ones even out the end.
  run_cost_ = std::min(kLargestRunCost, total / (kRunsPerMember * static_cast<double>(team_size)));
}

std::optional<Piece> Share::next() {
  while (job_ < jobs_.size()) {
    const Job& job = jobs_[job_];
    const std::uint64_t first = piece_ * job.piece_values;
    const std::uint64_t values = job.source->shape().elements();
    if (first >= values) {
      ++job_;
      piece_ = 0;
      continue;
    }
    const Piece piece{&job, piece_++, first, std::min(job.piece_values, values - first)};
    if (run_left_ <= 0) {
      owner_ = std::ranges::min_element(loads_) - loads_.begin();
      run_left_ = run_cost_;
    }
    run_left_ -= piece.cost();
    loads_[owner_] += piece.cost();
    if (owner_ == rank_) return piece;
  }
  return std::nullopt;
}

}  // namespace quantmill
