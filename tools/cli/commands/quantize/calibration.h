// `quantize --calibrate`: a calibration, and then the quantizing that uses it.
#pragma once

#include <CLI/App.hpp>
#include <span>

#include "execute.h"

namespace quantmill::cli {

struct CalibrationRequest {
  bool is_wanted = false;
  CalibrateOptions options;  ///< Its output is empty unless the calibration is to be kept.
};

struct Quantizing {
  const Source& source;
  std::span<const Target> targets;
  QuantizeOptions options;
  RunFlags run;
  PlanReport report;
};

/// Adds --calibrate and the flags that need it. --imatrix must be there already.
void add_calibration_request(CLI::App& app, CalibrationRequest& request);

/// As require_runner(), but it refuses under MPI.
void require_calibrator(const Invocation& invocation);

/// Returns the exit status.
int calibrate_and_quantize(const Invocation& invocation, const CalibrationRequest& request,
                           Quantizing quantizing);

}  // namespace quantmill::cli
