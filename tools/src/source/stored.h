// Looking behind a source that stored() made.
#pragma once

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// The bytes that `source` gives, where they lie somewhere just so. Otherwise null.
const Bytes* bytes_as_stored(const TensorSource& source) noexcept;

}  // namespace quantmill
