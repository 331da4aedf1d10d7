// What lets a run trust the partial files of an earlier one.
#pragma once

#include "quantmill/tools/plan.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

/// A hash of all that the output's bytes depend on: the state of the files that tensors and
/// importance come from, the headers, each tensor's job, and the build of this program. It is the
/// same on every host that sees those files.
Fingerprint fingerprint_of(const Plan& plan, const Output& output);

}  // namespace quantmill
