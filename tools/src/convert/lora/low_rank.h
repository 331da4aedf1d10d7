// The arithmetic of merging. It gives F32, and the same bits for any reads on any CPU.
#pragma once

#include <string>

#include "quantmill/tools/source/source.h"

namespace quantmill {

/// `base` + `factor` x `left` x `right`, for each matrix of a stack: [rows, rank] x [rank,
/// columns]. Throws kBadShape if they do not fit.
SourcePtr plus_low_rank(SourcePtr base, SourcePtr left, SourcePtr right, double factor);

/// A matrix with each row, or else each column, scaled to the length that `magnitudes` gives it, as
/// DoRA does. Throws kBadShape if they do not fit.
SourcePtr with_magnitudes(SourcePtr matrix, SourcePtr magnitudes, bool of_rows);

/// Gives a tensor merged values, which its stored blocks no longer hold.
void set_merged_values(SourceTensor& tensor, SourcePtr values);

/// For an adapter's tensor that is merged into an embedding which is also the output.
std::string tied_merge_warning(const TensorSource& tensor);

}  // namespace quantmill
