// Showing how far a long job has come.
#pragma once

#include "quantmill/os/streams.h"
#include "quantmill/tools/run.h"
#include "view/stopwatch.h"

namespace quantmill::cli {

/// One line that redraws itself on a terminal. A log gets a plain line now and then.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(const Progress& progress);

 private:
  static constexpr double kTerminalSeconds = 0.1;
  static constexpr double kLogSeconds = 30;

  Stopwatch watch_;
  bool on_terminal_ = is_terminal(Stream::kError);
  double next_ = on_terminal_ ? 0 : kLogSeconds;
  double started_ = 0;
};

}  // namespace quantmill::cli
