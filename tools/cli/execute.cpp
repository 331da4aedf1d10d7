#include "execute.h"

#include "console.h"
#include "plan_view.h"
#include "progress_bar.h"
#include "signals.h"

namespace quantmill::cli {
namespace {

/// Planning counts too: for a calibration it is nearly all of the time.
const Stopwatch kSinceStart;
std::function<Team*()> meet_team;

RunResult run_with_bar(const Plan& plan, int threads, Team* team) {
  ProgressBar bar;
  const auto progress = [&](const Progress& now) {
    bar.show(now);
    return !stop_was_requested();
  };
  return run(plan, {threads, progress, team});
}

}  // namespace

int execute(const Plan& plan, const RunFlags& flags, const Plan* report) {
  Team* team = meet_team ? meet_team() : nullptr;
  std::vector<std::string> warnings = plan.warnings;
  if (const auto lack = flags.dry_run ? lack_of_space(plan) : std::nullopt)
    warnings.push_back(*lack);
  for (const std::string& text : warnings) warn(text);

  std::optional<Outcome> outcome;
  if (!flags.dry_run) {
    defer_stop_signals();
    outcome = Outcome{run_with_bar(plan, flags.threads, team), kSinceStart.seconds()};
  }
  if (report != nullptr) run(*report, {.threads = 1, .team = team});
  if (flags.json) {
    print_plan_json(plan, warnings, outcome);
  } else {
    print_plan(plan, outcome);
  }
  return 0;
}

void execute_in_team(std::function<Team*()> meet) { meet_team = std::move(meet); }

}  // namespace quantmill::cli
