// Entries made from others, in memory and without error feedback.
#pragma once

#include <memory>

#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

using ImportancePtr = std::shared_ptr<const Importance>;

/// What one calibration on both texts would have found. The entries have one size.
ImportancePtr pooled(const Importance& a, const Importance& b);

/// The mean of the entry's runs of `row_length` weights, for each of `matrices` matrices.
ImportancePtr same_for_each(const Importance& entry, std::uint64_t row_length,
                            std::uint64_t matrices);

}  // namespace quantmill
