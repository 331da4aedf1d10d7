// The records of a whole model: how wide they can be, and what they come to.
#pragma once

#include <functional>

#include "calibration/collector.h"
#include "quantmill/calibrate/calibrate.h"
#include "quantmill/tools/plan/calibration.h"

namespace quantmill {

/// Fresh records that fit the options' memory. Experts narrow first, and then go without, since
/// they have the most columns and the fewest tokens. Throws kLimit if even that does not fit.
Records records_within(std::span<const SharedInput> inputs, const CalibrateOptions& options);

/// The most memory that they take.
std::uint64_t bytes_of(const Records& records);

/// Factors and frees the moments, and counts in `summary` what goes without feedback. `progress`
/// gets the share that is done. Throws kNotFinite.
std::vector<CalibratedInput> conclude(std::span<const SharedInput> inputs, Records& records,
                                      int threads, CalibrationSummary& summary,
                                      const std::function<void(double)>& progress);

}  // namespace quantmill
