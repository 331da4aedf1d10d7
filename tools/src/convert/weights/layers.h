// Joining the tensors of each quantized layer into one weight.
#pragma once

#include "convert/weights/scheme.h"
#include "convert/weights/weights.h"
#include "quantmill/exchange/safetensors.h"

namespace quantmill {

/// The tensors of Weights, and its spare biases. It checks the type and shape of every companion,
/// reads only those that hold a few numbers, and is safe on untrusted input.
Weights decode_layers(std::span<const Safetensors::Entry> entries, const QuantScheme& scheme);

}  // namespace quantmill
