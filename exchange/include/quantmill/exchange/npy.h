// Writing NumPy's .npy format, version 1.0.
#pragma once

#include <string>

#include "quantmill/tensor/shape.h"

namespace quantmill {

/// False for the types that NumPy lacks: BF16, FP8 and the block types.
bool is_numpy_type(DType type) noexcept;

/// The bytes that precede a tensor's own in a .npy file. Throws kUnknownType for those types.
std::string npy_header(DType type, const Shape& shape);

}  // namespace quantmill
