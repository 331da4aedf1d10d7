// Dropping whole layers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Removes the tensors of `layers`, renumbers the others, and mends the keys that count layers or
/// have a value for each, and the tables that have a slice for each. Throws kInvalidArgument if no
/// layer would be left, and kRefused if the rest would not run as it did.
void prune_layers(std::span<const std::uint32_t> layers, std::vector<PlannedTensor>& tensors,
                  Metadata& metadata, std::vector<std::string>& warnings);

}  // namespace quantmill
