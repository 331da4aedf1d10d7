// From what is known of a matrix's inputs to the weights that its encoder gets.
#pragma once

#include <cstdint>
#include <span>

#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// The weight of a column whose input is always zero. A weight of zero would mean "unknown". It is
/// a power of two, so that it stays itself when it is multiplied and divided by a count.
inline constexpr float kIdleWeight = 0x1p-60F;

/// As Importance::read(), for columns of one matrix, with allowance for how little the entry may
/// know. docs/quality.md has the reasoning.
void read_encoder_weights(const Importance& entry, std::uint64_t first, std::span<float> weights);

}  // namespace quantmill
