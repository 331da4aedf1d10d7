// A plan and the result of its run, on standard output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quantmill/tools/run.h"

namespace quantmill::cli {

struct Outcome {
  RunResult result;
  double seconds = 0;
};

/// As in "4.2 s", "3 min 20 s" and "2 h 05 min".
std::string format_duration(double seconds);

/// The closing summary; or, without an outcome, the plan with each tensor's type and reason.
void print_plan(const Plan& plan, const std::optional<Outcome>& outcome);

void print_plan_json(const Plan& plan, const std::vector<std::string>& warnings,
                     const std::optional<Outcome>& outcome);

}  // namespace quantmill::cli
