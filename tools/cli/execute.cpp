#include "execute.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdio>

#include "console.h"
#include "plan_view.h"
#include "signals.h"

namespace quantmill::cli {
namespace {

std::function<Team*()> meet_team;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// One line that redraws itself on a terminal. A log gets a plain line now and then.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (on_terminal_) std::fputs("\r\x1b[K", stderr);
  }

  void show(const Progress& progress) {
    constexpr int kWidth = 40;
    const double now = watch_.seconds();
    const double fresh = progress.done - progress.resumed;
    if (fresh <= 0) started_ = now;  // Checking an earlier run's work says nothing of our speed.
    if (now < next_) return;
    next_ = now + (on_terminal_ ? kTerminalSeconds : kLogSeconds);

    std::string text = fmt::format("{:3.0f}%", std::floor(100 * progress.done));
    if (fresh > 0)
      text += ", " + format_duration((now - started_) / fresh * (1 - progress.done)) + " left";
    if (on_terminal_) {
      const std::string done(static_cast<std::size_t>(progress.done * kWidth), '#');
      text = fmt::format("\r[{:-<{}}] {}\x1b[K", done, kWidth, text);
    } else {
      text += '\n';
    }
    std::fputs(text.c_str(), stderr);
  }

 private:
  static constexpr double kTerminalSeconds = 0.1;
  static constexpr double kLogSeconds = 30;

  Stopwatch watch_;
  bool on_terminal_ = ::isatty(STDERR_FILENO) == 1;
  double next_ = on_terminal_ ? 0 : kLogSeconds;
  double started_ = 0;
};

RunResult run_with_bar(const Plan& plan, int threads, Team* team) {
  ProgressBar bar;
  const auto progress = [&](const Progress& now) {
    bar.show(now);
    return !stop_was_requested();
  };
  return run(plan, {threads, progress, team});
}

}  // namespace

int execute(const Plan& plan, const RunFlags& flags) {
  Team* team = meet_team ? meet_team() : nullptr;
  std::vector<std::string> warnings = plan.warnings;
  if (const auto lack = flags.dry_run ? lack_of_space(plan) : std::nullopt)
    warnings.push_back(*lack);
  for (const std::string& text : warnings) warn(text);

  std::optional<Outcome> outcome;
  if (!flags.dry_run) {
    defer_stop_signals();
    const Stopwatch watch;
    outcome = Outcome{run_with_bar(plan, flags.threads, team), watch.seconds()};
  }
  if (flags.json) {
    print_plan_json(plan, warnings, outcome);
  } else {
    print_plan(plan, outcome);
  }
  return 0;
}

void execute_in_team(std::function<Team*()> meet) { meet_team = std::move(meet); }

}  // namespace quantmill::cli
