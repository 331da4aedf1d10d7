// Casts between the plain element types.
#pragma once

#include <cstddef>
#include <span>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// Whether each element is a number of its own: a float, an integer, a Bool or a complex number.
constexpr bool is_plain(DType type) noexcept { return block_values(type) == 1; }

/// Casts each element of `source` into `target`. It allocates nothing, needs no alignment, and
/// gives the same bits in every floating-point mode. The buffers must not overlap.
///
/// - To a float: rounded once, to nearest with ties to even. Overflow gives infinity, or NaN where
///   the type has none. F8_E8M0 holds only powers of two; zero and negative values give NaN.
/// - To an integer: cut toward zero and saturated. NaN gives 0.
/// - To Bool: whether it is not zero. From complex: the real part.
///
/// Throws kTypeMismatch unless both types are plain, and kSizeMismatch unless the buffers hold the
/// same number of whole elements.
void cast(DType from, std::span<const std::byte> source, DType to, std::span<std::byte> target);

}  // namespace quantmill
