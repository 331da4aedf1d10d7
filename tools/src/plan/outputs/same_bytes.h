// Recognising a file as what a plan writes, so that replacing it loses nothing.
#pragma once

#include <cstddef>
#include <span>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Whether these files of the output exist with the planned sizes and headers, and agree with a
/// short run of each tensor that is copied or made into floats. It is quick, and false is certain.
bool seem_as_planned(const Output& output, std::span<const std::size_t> files);

/// Whether these files of the output exist with every byte of its finished partial files.
bool equal_partial_files(const Output& output, std::span<const std::size_t> files);

}  // namespace quantmill
