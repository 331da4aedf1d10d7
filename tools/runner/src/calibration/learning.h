// Error feedback for every matrix, learnt one stage at a time.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "calibration/collector.h"
#include "pieces.h"
#include "stages/stage_moments.h"

namespace quantmill {

/// What the lessons tell of one of the runner's inputs.
struct LearntInput {
  ColumnSums weighted;
  MatrixFeedback feedback;  ///< It lies in the pieces.
  std::vector<Shortfall> shortfalls;
};

/// The most that the pieces of learn_feedback() take.
std::uint64_t feedback_bytes(std::span<const SharedInput> inputs, const CalibrateOptions& options);

/// Also adds the lessons that are for the imatrix to `collector`. `progress` gets the share that is
/// done, and whether an earlier run had done the last of it.
std::vector<LearntInput> learn_feedback(Runner& runner, std::span<const Lesson> lessons,
                                        const CalibrateOptions& options, Collector& collector,
                                        Pieces& pieces,
                                        const std::function<void(double, bool)>& progress);

}  // namespace quantmill
