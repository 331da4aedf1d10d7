// What every command that writes does with its plan.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "invocation.h"
#include "quantmill/tools/run.h"
#include "view/plan_view.h"

namespace quantmill::cli {

struct RunFlags {
  bool dry_run = false;
  bool json = false;
  bool force = false;
  int threads = 0;
};

/// Plans a page about a plan.
using PlanReport = std::function<Plan(const Plan&)>;

/// Prints the warnings. Then shows the plan, or runs it with a progress bar and shows the result.
/// A `report` is written after the plan, and in a dry run too. Returns the exit status.
int execute(const Invocation& invocation, Plan plan, const RunFlags& flags,
            const PlanReport& report = {}, const JsonAddition& addition = {});

/// Runs plans one after another, so that each needs room only for its own outputs, and shows them
/// as one. The lines of `preface` go before that.
int execute_in_turn(const Invocation& invocation, std::vector<Plan> plans, const RunFlags& flags,
                    const std::string& preface, const JsonAddition& addition);

}  // namespace quantmill::cli
