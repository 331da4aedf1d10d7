// The entry of a matrix whose rows are padded with zeros.
#pragma once

#include <cstdint>
#include <memory>

#include "importance/entry_arithmetic.h"
#include "quantmill/tools/source/transforms.h"

namespace quantmill {

/// For each matrix, the order in which its error feedback rounds the groups of columns. Null
/// without feedback. The entry fits `shape`.
///
/// Types with blocks of 256 need the groups of a block to be rounded one after another, which the
/// factors for rows of another length do not promise. But hidden units may stand in any order. Once
/// they stand in this one, the factors hold as they are.
std::shared_ptr<const Widening::Orders> rounding_orders(const Importance& entry,
                                                        const Shape& shape);

/// The entry for rows that were widened in those orders. Its `carry` stays in the file.
ImportancePtr widened_entry(const Importance& entry, const Shape& shape, const Widening& how);

}  // namespace quantmill
