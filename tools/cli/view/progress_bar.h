// Showing how far a long job has come.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "quantmill/tools/run.h"
#include "view/stopwatch.h"

namespace quantmill::cli {

/// One line that redraws itself on a terminal. A log gets a plain line now and then, and a harness
/// that asks for them gets events.
class ProgressBar {
 public:
  /// The stage is a literal that names the work in events: "write", "calibrate" and so on.
  explicit ProgressBar(std::string_view stage);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(const Progress& progress);

 private:
  enum class Form : std::uint8_t { kNone, kBar, kLog, kEvents };

  static Form chosen_form();
  void print_event(const Progress& progress, std::optional<double> seconds_left) const;

  std::string_view stage_;
  Form form_ = chosen_form();
  Stopwatch watch_;
  double next_ = 0;
  double started_ = 0;
  Progress latest_;
};

/// Returns what `work` does, which is given a call that takes the part that is done.
template <class Work>
auto with_bar(std::string_view stage, const Work& work) {
  ProgressBar bar(stage);
  return work([&](double done) { bar.show({done}); });
}

}  // namespace quantmill::cli
