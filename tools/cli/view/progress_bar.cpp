#include "view/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <string>

#include "console/console.h"
#include "quantmill/os/streams.h"
#include "view/json.h"
#include "view/plan_view.h"

namespace quantmill::cli {
namespace {

constexpr double kLiveSeconds = 0.1;
constexpr double kLogSeconds = 30;

/// A line that wraps cannot be redrawn, and some terminals wrap on reaching their last column.
std::string bar_within(int columns, double done, const std::string& text) {
  constexpr int kWidest = 40;
  constexpr int kNarrowest = 5;
  constexpr int kBesideTheBar = sizeof "[] 100%, 59 min 59 s left";
  const int width = std::min(kWidest, columns - kBesideTheBar);
  std::string line = text;
  if (width >= kNarrowest) {
    const std::string filled(static_cast<std::size_t>(done * width), '#');
    line = fmt::format("[{:-<{}}] {}", filled, width, text);
  }
  if (std::ssize(line) >= columns) line = line.substr(0, line.find(',')).substr(0, columns - 1);
  return line;
}

}  // namespace

ProgressBar::Form ProgressBar::chosen_form() {
  const ConsoleMode& mode = console_mode();
  if (mode.progress == ProgressForm::kJson) return Form::kEvents;
  if (mode.progress == ProgressForm::kNone || mode.quiet) return Form::kNone;
  return is_terminal(Stream::kError) ? Form::kBar : Form::kLog;
}

ProgressBar::ProgressBar(std::string_view stage)
    : stage_(stage), next_(form_ == Form::kLog ? kLogSeconds : 0) {}

ProgressBar::~ProgressBar() {
  if (form_ == Form::kBar) write_to_stream(Stream::kError, "\r\x1b[K");
  if (form_ == Form::kEvents && std::uncaught_exceptions() == 0)
    print_event({1, latest_.resumed}, 0);
}

void ProgressBar::print_event(const Progress& progress, std::optional<double> seconds_left) const {
  write_to_stream(
      Stream::kError,
      event_line("progress", {{"stage", stage_},
                              {"done", progress.done},
                              {"resumed", progress.resumed},
                              {"seconds", watch_.seconds()},
                              {"seconds_left", seconds_left ? Json(*seconds_left) : Json()}}));
}

void ProgressBar::show(const Progress& progress) {
  constexpr int kUsualColumns = 80;
  latest_ = progress;
  const double now = watch_.seconds();
  const double fresh = progress.done - progress.resumed;
  if (fresh <= 0) started_ = now;  // Checking an earlier run's work says nothing of our speed.
  if (form_ == Form::kNone || now < next_) return;
  next_ = now + (form_ == Form::kLog ? kLogSeconds : kLiveSeconds);

  std::optional<double> left;
  if (fresh > 0) left = (now - started_) / fresh * (1 - progress.done);
  if (form_ == Form::kEvents) {
    // Only the event that ends the stage says that all is done.
    if (progress.done < 1) print_event(progress, left);
    return;
  }
  std::string text = fmt::format("{:3.0f}%", std::floor(100 * progress.done));
  if (left) text += ", " + format_duration(*left) + " left";
  if (form_ == Form::kLog) return write_to_stream(Stream::kError, text + '\n');
  const int columns = terminal_columns(Stream::kError).value_or(kUsualColumns);
  write_to_stream(Stream::kError,
                  fmt::format("\r{}\x1b[K", bar_within(columns, progress.done, text)));
}

}  // namespace quantmill::cli
