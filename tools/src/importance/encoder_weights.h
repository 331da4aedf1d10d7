// From what is known of a matrix's inputs to the weights that its encoder gets.
#pragma once

#include <cstdint>
#include <span>

#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// As Importance::read(), for columns of one matrix, with allowance for how little the entry may
/// know. docs/quality.md has the reasoning.
void read_encoder_weights(const Importance& entry, std::uint64_t first, std::span<float> weights);

}  // namespace quantmill
