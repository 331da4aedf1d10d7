#include "execute.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <span>

#include "console/console.h"
#include "quantmill/os/signals.h"
#include "view/plan_view.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

void name_flags(const Invocation& invocation, Plan& plan) {
  for (std::string& text : plan.warnings) text = invocation.with_flags(text);
  for (Output& output : plan.outputs) {
    for (PlannedTensor& tensor : output.tensors)
      tensor.reason = invocation.with_flags(tensor.reason);
  }
}

RunResult run_with_bar(std::span<const Plan> plans, int threads, Team* team) {
  ProgressBar bar("write");
  const auto count = static_cast<double>(plans.size());
  RunResult all;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const auto progress = [&](const Progress& now) {
      bar.show({(static_cast<double>(i) + now.done) / count, now.resumed / count});
      return !stop_was_requested();
    };
    try {
      const RunResult one = run(plans[i], {threads, progress, team});
      all = {one.threads, all.bytes_read + one.bytes_read, all.bytes_written + one.bytes_written,
             all.bytes_resumed + one.bytes_resumed};
    } catch (const Error& error) {
      if (i == 0) throw;
      throw Error(error.code(), fmt::format("{}; the models before {} are written", error.what(),
                                            plans[i].outputs.front().name.string()));
    }
  }
  return all;
}

/// `whole` has the outputs and the warnings of all `steps`.
int carry_out(const Invocation& invocation, const Plan& whole, std::span<const Plan> steps,
              const RunFlags& flags, const std::optional<Plan>& page, const std::string& preface,
              const JsonAddition& addition) {
  Team* team = invocation.means.meet_team ? invocation.means.meet_team() : nullptr;
  std::vector<std::string> warnings = whole.warnings;
  for (const Plan& step : steps) {
    if (const auto lack = flags.dry_run ? lack_of_space(step) : std::nullopt)
      warnings.push_back(*lack);
  }
  for (const std::string& text : warnings) invocation.warn(text);

  std::optional<Outcome> outcome;
  if (!flags.dry_run) {
    defer_stop_signals();
    // Planning counts too: for a calibration it is nearly all of the time.
    outcome = Outcome{run_with_bar(steps, flags.threads, team), invocation.since_start.seconds()};
  }
  if (page) run(*page, {.threads = 1, .team = team});
  if (flags.json) {
    print_plan_json(whole, warnings, outcome, addition);
  } else if (flags.dry_run || !console_mode().quiet) {
    fmt::print("{}", preface);
    print_plan(whole, outcome);
  }
  return 0;
}

}  // namespace

int execute(const Invocation& invocation, Plan plan, const RunFlags& flags,
            const PlanReport& report, const JsonAddition& addition) {
  name_flags(invocation, plan);
  const std::optional<Plan> page = report ? std::optional(report(plan)) : std::nullopt;
  return carry_out(invocation, plan, {&plan, 1}, flags, page, {}, addition);
}

int execute_in_turn(const Invocation& invocation, std::vector<Plan> plans, const RunFlags& flags,
                    const std::string& preface, const JsonAddition& addition) {
  Plan whole;
  for (Plan& plan : plans) {
    name_flags(invocation, plan);
    std::ranges::copy(plan.inputs, std::back_inserter(whole.inputs));
    std::ranges::copy(plan.outputs, std::back_inserter(whole.outputs));
    for (const std::string& text : plan.warnings) {
      if (std::ranges::count(whole.warnings, text) == 0) whole.warnings.push_back(text);
    }
  }
  check_outputs(whole);  // One plan's output may be another's input or output.
  return carry_out(invocation, whole, plans, flags, {}, preface, addition);
}

}  // namespace quantmill::cli
