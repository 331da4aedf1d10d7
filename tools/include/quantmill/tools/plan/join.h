// Joining imatrix files and whole calibrations, and converting between the two imatrix formats.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

struct JoinOptions {
  /// In either format. Each counts by its tokens, and one that is named twice counts once.
  std::vector<std::filesystem::path> files;
  /// A name that ends in ".dat" gets the legacy format, which has no companion.
  std::filesystem::path output;
  bool no_feedback = false;  ///< Leaves the companions out.
  bool force = false;        ///< Lets the output replace a file that is no imatrix.
  int threads = 0;           ///< As for thread_count().
  /// Gets the share of the error feedback that is joined, on the calling thread. It may throw.
  std::function<void(double)> progress = {};
};

/// What one calibration knows of one matrix's inputs.
struct FeedbackPart {
  std::span<const float> squares;  ///< Each column's sum.
  const StoredFeedback* feedback;  ///< It may be null.
};

/// The feedback of all parts' tokens together, of which one at least has some. Several threads
/// call it.
using FeedbackJoiner = std::function<std::optional<StoredFeedback>(std::span<const FeedbackPart>)>;

/// Whether plan_join() would need a joiner, which needs a BLAS: see join_calibrations().
bool joins_feedback(const JoinOptions& options);

/// Throws kRefused for files of different models, and kUnsupported if it lacks a joiner.
Plan plan_join(const JoinOptions& options, const FeedbackJoiner& joiner = {});

}  // namespace quantmill
