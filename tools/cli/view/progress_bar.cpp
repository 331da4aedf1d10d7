#include "view/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "view/plan_view.h"

namespace quantmill::cli {
namespace {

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

ProgressBar::~ProgressBar() {
  if (on_terminal_) write_standard_error("\r\x1b[K");
}

void ProgressBar::show(const Progress& progress) {
  constexpr int kUsualColumns = 80;
  const double now = watch_.seconds();
  const double fresh = progress.done - progress.resumed;
  if (fresh <= 0) started_ = now;  // Checking an earlier run's work says nothing of our speed.
  if (now < next_) return;
  next_ = now + (on_terminal_ ? kTerminalSeconds : kLogSeconds);

  std::string text = fmt::format("{:3.0f}%", std::floor(100 * progress.done));
  if (fresh > 0) {
    text += ", " + format_duration((now - started_) / fresh * (1 - progress.done)) + " left";
  }
  if (!on_terminal_) return write_standard_error(text + '\n');
  const int columns = terminal_columns(Stream::kError).value_or(kUsualColumns);
  write_standard_error(fmt::format("\r{}\x1b[K", bar_within(columns, progress.done, text)));
}

}  // namespace quantmill::cli
