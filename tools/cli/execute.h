// What every command that writes does with its plan.
#pragma once

#include <functional>

#include "quantmill/tools/run.h"

namespace quantmill::cli {

struct RunFlags {
  bool dry_run = false;
  bool json = false;
  bool force = false;
  int threads = 0;
};

/// Prints the warnings. Then shows the plan, or runs it with a progress bar and shows the result.
/// A `report` is run after the plan, and in a dry run too. Returns the exit status.
int execute(const Plan& plan, const RunFlags& flags, const Plan* report = nullptr);

/// Makes execute() work in a team. It calls `meet` once it has a plan, which gives the team.
void execute_in_team(std::function<Team*()> meet);

}  // namespace quantmill::cli
