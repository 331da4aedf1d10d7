// A look at some of a tensor's values while planning.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "quantmill/tools/source/source_reader.h"

namespace quantmill {

/// As SourceReader::read_values(), but it throws kNotFinite, naming the tensor, as a run would.
void read_finite_values(SourceReader& reader, const TensorSource& source, std::uint64_t first,
                        std::span<float> values);

/// Calls `use` with up to `count` runs of 256 values, or fewer at the tensor's end, until it
/// returns false. They are spread over the tensor, are the same on every machine, and may hold NaN.
void sample_values(const TensorSource& source, std::uint64_t count,
                   const std::function<bool(std::span<const float>)>& use);

}  // namespace quantmill
