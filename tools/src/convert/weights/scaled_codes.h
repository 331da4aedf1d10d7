// Weights that are (code - zero point) x scale, with a scale for each block of a matrix.
#pragma once

#include <cstdint>

#include "convert/weights/scheme.h"
#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

struct ScaledCodes {
  SourcePtr codes;   ///< FP8 or I8: a matrix that is not empty, or a stack of them.
  SourcePtr scales;  ///< For each matrix a grid of blocks, row by row.
  ScaleBlock block;
  SourcePtr zeros = nullptr;  ///< One for each scale, if any.
  /// If given, it is I32 and names for each column its place in a row of the grid. Otherwise, or
  /// where it holds -1, neighbours share a scale.
  SourcePtr groups = nullptr;
  std::uint64_t bits = 8;  ///< Those that I8 codes use.
};

/// How many blocks there are in a matrix of this shape, down and across.
ScaleBlock scale_grid(const Shape& shape, ScaleBlock block) noexcept;

/// In F32. The caller has checked the shapes, and reading throws kMalformed for a group that is out
/// of range. Integer codes repack as Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0 wherever that is exact; asking
/// reads the scales and the zero points.
SourcePtr scaled_codes(ScaledCodes parts);

}  // namespace quantmill
