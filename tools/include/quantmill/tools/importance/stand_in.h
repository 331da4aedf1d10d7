// Planning with importance before there is any.
#pragma once

#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

/// Ones for each matrix that a calibration would reach. A preset chooses the same types with it,
/// and refuses the same.
Imatrix stand_in_imatrix(const Source& source);

}  // namespace quantmill
