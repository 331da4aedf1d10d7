// The program around the commands.
#pragma once

#include <exception>
#include <functional>

#include "quantmill/calibrate/calibrate.h"
#include "quantmill/calibrate/evaluate.h"
#include "quantmill/tools/run.h"

namespace quantmill::cli {

/// What sets the programs apart, which all have the same commands.
struct Means {
  /// Called once there is a plan, and gives the team to run it in. Without it a run works alone.
  std::function<Team*()> meet_team = {};
  /// Told of the exception that ends a command, before that is printed.
  std::function<void(const std::exception&)> on_failure = {};
  /// These run a model. Without them, a command that needs one becomes quantmill-calibrate.
  std::function<Plan(const CalibrateOptions&)> calibrate = {};
  std::function<Evaluation(const EvaluateOptions&)> evaluate = {};
  std::function<Plan(const JoinOptions&)> join_calibrations = {};
};

/// Runs the command that the arguments name, prints its result or its failure, and returns the exit
/// status.
int run_program(int argc, char** argv, const Means& means = {}) noexcept;

}  // namespace quantmill::cli
