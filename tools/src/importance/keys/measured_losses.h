// The keys in which an imatrix keeps the losses that its calibration measured.
#pragma once

#include <map>
#include <string>

#include "quantmill/gguf/metadata.h"
#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// Sets no key if there are none.
void write_measured_losses(const MeasuredLosses& losses, Metadata& keys);

/// Throws kMalformed unless each is finite and not negative.
MeasuredLosses read_measured_losses(const Metadata& keys);

}  // namespace quantmill
