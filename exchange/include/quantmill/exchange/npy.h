// Writing NumPy's .npy format, version 1.0.
#pragma once

#include <string>

#include "quantmill/tensor/shape.h"

namespace quantmill {

/// The bytes that precede a tensor's own in a .npy file. Throws kUnknownType for a type that NumPy
/// lacks: BF16, FP8 and the block types.
std::string npy_header(DType type, const Shape& shape);

}  // namespace quantmill
