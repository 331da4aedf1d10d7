// A look at some of a tensor's values while planning.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Calls `use` with up to `count` runs of 256 values, or fewer at the tensor's end, decoded and
/// scaled as a run would. They are spread over the tensor, and are the same on every machine.
void sample_values(const PlannedTensor& tensor, std::uint64_t count,
                   const std::function<void(std::span<const float>)>& use);

}  // namespace quantmill
