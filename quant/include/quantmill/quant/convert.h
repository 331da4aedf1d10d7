// Conversion of tensors from one type to another.
#pragma once

#include <cstdint>
#include <span>

#include "quantmill/quant/codec.h"
#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// Converts `source` into `target`, which has the bytes of the same shape in `type`. It uses the
/// calling thread and allocates nothing; pass `tensor.rows(first, count)` for a range of rows.
/// Conversion to F32 keeps NaN and infinity; otherwise it throws as encode() does.
void convert_into(const Tensor& source, DType type, std::span<std::byte> target,
                  const EncodeOptions& options = {});

/// A new tensor of `type`, made on `threads` OpenMP threads (0 for the default). The
/// importance covers one row, or one row for each matrix of a stack. A tensor of that type is
/// returned as it is.
Tensor convert(const Tensor& source, DType type, const EncodeOptions& options = {},
               int threads = 0);

}  // namespace quantmill
