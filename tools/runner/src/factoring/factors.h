// From second moments to error feedback, damped as far as held-out inputs ask.
#pragma once

#include <optional>
#include <span>

#include "factoring/moments.h"
#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// Whether moments of this many tokens tell more than their diagonal does.
bool has_enough_tokens(std::size_t panel_columns, double tokens);

/// `held_out` has rows that the moments lack. Empty unless feedback lowers the error that rounding
/// would cause on those.
std::optional<StoredFeedback> feedback_from(const Moments& moments,
                                            std::span<const WeightedRow> held_out, int threads);

}  // namespace quantmill
