// Outputs that differ from an input only in their headers, and so can be cloned from it.
//
// A file system shares only whole blocks, so bytes that move by less than one must be copied. A
// header of another length moves them in nearly every case, and so split and merge gain
// nothing.
#pragma once

#include <vector>

#include "quantmill/tensor/mapping.h"
#include "quantmill/tools/plan.h"

namespace quantmill {

/// For each file of the output, a file of its size that has all its bytes after the header; null
/// for one without tensor data. Empty unless all the others have one.
std::vector<const Mapping*> twins_of(const Output& output);

}  // namespace quantmill
