// Measuring in the model itself what rounding costs each of its matrices.
#pragma once

#include <functional>
#include <span>

#include "quantmill/tools/plan/calibration.h"
#include "runner/runner.h"

namespace quantmill {

struct ProbedLosses {
  MeasuredLosses losses;
  /// The divergence with all groups rounded at once, over the sum of theirs. Zero if unknown.
  double additivity = 0;
  /// Whether that was so far from 1 that they were measured again, inside the rounded model.
  bool are_from_inside = false;
};

/// About how many tokens of a whole run probe_losses() costs.
double probing_tokens(Runner& runner);

/// Rounds one group of matrices at a time, and runs a little of `text`. `progress` gets the share
/// that is done.
ProbedLosses probe_losses(Runner& runner, const Model& model,
                          std::span<const CalibratedInput> inputs, std::span<const Tokens> text,
                          const std::function<void(double)>& progress);

}  // namespace quantmill
