// From second moments to error feedback, damped as far as held-out inputs ask.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "calibration/moments.h"
#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// Whether moments of this many tokens tell more than their diagonal does.
bool has_enough_tokens(const Moments& moments, double tokens);

/// The memory that a call of feedback_from() takes beside its result.
std::uint64_t factoring_bytes(const Moments& moments);

/// `held_out` has whole rows that the moments lack. Empty unless feedback lowers the error that
/// rounding would cause on those. It works on the calling thread.
std::optional<StoredFeedback> feedback_from(const Moments& moments, double tokens,
                                            std::span<const float> held_out);

}  // namespace quantmill
