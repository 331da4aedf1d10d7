// The keywords of quantmill.quantize().
#pragma once

#include <filesystem>

#include "bindings.h"
#include "quantmill/tools/plan.h"

namespace quantmill::python {

/// Raises TypeError for a value of the wrong kind. A keyword that is None is left at its default.
Plan plan_from_keywords(const std::filesystem::path& input, const std::filesystem::path& output,
                        const nb::dict& keywords);

}  // namespace quantmill::python
