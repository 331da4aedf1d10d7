// A plan as work: a job for each source, cut into pieces that need no order.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// A tensor of one output.
struct Destination {
  std::size_t output = 0;
  const PlannedTensor* tensor = nullptr;
  std::uint64_t first_piece = 0;  ///< In that output's journal.
};

/// Bytes that are made once and written to each destination.
struct Encoding {
  DType type = DType::F32;
  bool is_copy = false;
  const Importance* importance = nullptr;
  std::vector<Destination> destinations = {};
};

/// All that is made of one source. How it is cut depends on its shape alone.
struct Job {
  const TensorSource* source = nullptr;
  DType stored_type = DType::F32;
  std::vector<Encoding> encodings = {};
  /// What is written and recorded at once: whole rows, unless they are very long.
  std::uint64_t piece_values = 0;
  /// What is read and converted at once, so that it stays in the cache.
  std::uint64_t tile_values = 0;
  double cost_per_value = 0;
};

struct Piece {
  const Job* job = nullptr;
  std::uint64_t index = 0;  ///< Within the job.
  std::uint64_t first = 0;  ///< In values from the start of the tensor.
  std::uint64_t count = 0;

  double cost() const noexcept { return static_cast<double>(count) * job->cost_per_value; }
};

/// The jobs point into the plan.
std::vector<Job> jobs_of(const Plan& plan);

/// The pieces of one member of a team, in order. Every member works out the same deal: the next
/// run of pieces goes to whoever has the least cost so far.
class Share {
 public:
  Share(const std::vector<Job>& jobs, std::size_t rank, std::size_t team_size);

  std::optional<Piece> next();

 private:
  const std::vector<Job>& jobs_;
  std::size_t rank_;
  std::vector<double> loads_;
  double run_cost_ = 0;
  double run_left_ = 0;
  std::size_t owner_ = 0;
  std::size_t job_ = 0;
  std::uint64_t piece_ = 0;
};

}  // namespace quantmill
