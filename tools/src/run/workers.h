// The threads that write one process's share of a plan.
#pragma once

#include <functional>

#include "quantmill/tools/run.h"

namespace quantmill {

/// Writes and syncs this member's pieces in the prepared partial files. `report` is called on the
/// calling thread between pieces, and stops the work by throwing.
RunResult write_share(const Plan& plan, Team& team, int threads,
                      const std::function<void(const Progress&)>& report);

}  // namespace quantmill
