// Showing how far a long job has come.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "view/plan_view.h"
#include "view/stopwatch.h"

namespace quantmill::cli {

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

}  // namespace quantmill::cli
