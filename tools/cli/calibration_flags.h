// What `calibrate` and `quantize --calibrate` share.
#pragma once

#include <CLI/App.hpp>

#include "invocation.h"

namespace quantmill::cli {

/// Adds the flags for the tokens, the moments and the runner, but not for the texts or threads.
void add_calibration_flags(CLI::App& app, CalibrateOptions& options);

/// Calibrates with a progress bar, which is gone by the time that `options.write` is called. Ctrl-C
/// stops it at its next report of progress.
void calibrate_with_bar(const Invocation& invocation, CalibrateOptions options);

}  // namespace quantmill::cli
