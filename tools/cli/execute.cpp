#include "execute.h"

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

RunResult run_with_bar(const Plan& plan, int threads, Team* team) {
  ProgressBar bar("write");
  const auto progress = [&](const Progress& now) {
    bar.show(now);
    return !stop_was_requested();
  };
  return run(plan, {threads, progress, team});
}

}  // namespace

int execute(const Invocation& invocation, Plan plan, const RunFlags& flags,
            const PlanReport& report, const JsonAddition& addition) {
  name_flags(invocation, plan);
  const std::optional<Plan> page = report ? std::optional(report(plan)) : std::nullopt;
  Team* team = invocation.means.meet_team ? invocation.means.meet_team() : nullptr;
  std::vector<std::string> warnings = plan.warnings;
  if (const auto lack = flags.dry_run ? lack_of_space(plan) : std::nullopt)
    warnings.push_back(*lack);
  for (const std::string& text : warnings) invocation.warn(text);

  std::optional<Outcome> outcome;
  if (!flags.dry_run) {
    defer_stop_signals();
    // Planning counts too: for a calibration it is nearly all of the time.
    outcome = Outcome{run_with_bar(plan, flags.threads, team), invocation.since_start.seconds()};
  }
  if (page) run(*page, {.threads = 1, .team = team});
  if (flags.json) {
    print_plan_json(plan, warnings, outcome, addition);
  } else if (flags.dry_run || !console_mode().quiet) {
    print_plan(plan, outcome);
  }
  return 0;
}

}  // namespace quantmill::cli
