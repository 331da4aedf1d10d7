// How the program that links libllama gives the calibrate command its means.
#pragma once

#include "quantmill/calibrate/calibrate.h"

namespace quantmill::cli {

/// Without this call, the command starts quantmill-calibrate in its place.
void calibrate_with(Plan (*calibrate)(const CalibrateOptions&));

}  // namespace quantmill::cli
