// What a calibration did, on standard output.
#pragma once

#include "invocation.h"
#include "view/plan_view.h"

namespace quantmill::cli {

/// The tokens, and a line for each cause that left matrices without error feedback.
void print_calibration(const Invocation& invocation, const CalibrationSummary& summary);

/// All of it, as the member "calibration". Both arguments must outlive the result.
JsonAddition calibration_json(const Invocation& invocation, const CalibrationSummary& summary);

}  // namespace quantmill::cli
