// A plan and the result of its run, on standard output.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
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

/// Puts what else a command has to say into its JSON object.
using JsonAddition = std::function<void(nlohmann::ordered_json&)>;

void print_plan_json(const Plan& plan, const std::vector<std::string>& warnings,
                     const std::optional<Outcome>& outcome, const JsonAddition& addition = {});

}  // namespace quantmill::cli
