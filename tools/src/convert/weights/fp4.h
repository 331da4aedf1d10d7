// MXFP4 and NVFP4 as checkpoints hold them: two codes to a byte, and the scales apart.
#pragma once

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// Blocks of MXFP4 or NVFP4. `codes` has a byte for each two values of `shape`, the first in its
/// low bits, and `scales` a byte for each 32 or 16. Reading throws kNotFinite for a NaN scale.
SourcePtr fp4_blocks(DType type, const Shape& shape, SourcePtr codes, SourcePtr scales);

}  // namespace quantmill
