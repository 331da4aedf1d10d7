#include "calibration_flags.h"

#include <optional>

#include "flags.h"
#include "quantmill/os/signals.h"
#include "quantmill/tools/text/sizes.h"
#include "runner_flags.h"
#include "view/progress_bar.h"

namespace quantmill::cli {

void add_calibration_flags(CLI::App& app, CalibrateOptions& options) {
  add_chunk_flags(app, options.context, options.chunks,
                  "The most chunks of the texts to use, or without any how many the model writes");
  app.add_flag("--text-only", options.text_only, "Do not mix the model's own text into the texts");
  add_valued(app, "--seed", "N", "Of the model's own text (default: 0)",
             [&](const std::string& text) { options.seed = parse_count("--seed", text, 0); });
  add_valued(app, "--width", "N", "The most columns that feed errors to each other (default: all)",
             [&](const std::string& text) { options.width = parse_count("--width", text, 0); });
  add_valued(app, "--max-memory", "SIZE", "Use fewer columns and tokens to fit it (default: 16GiB)",
             [&](const std::string& size) { options.max_memory = parse_size(size); });
  app.add_flag_callback(
      "--no-losses", [&] { options.losses = false; },
      "Do not measure what each matrix loses, for size targets");
  add_gpu_flags(app, options.runner);
}

void calibrate_with_bar(const Invocation& invocation, CalibrateOptions options) {
  defer_stop_signals();
  std::optional<ProgressBar> bar(std::in_place, "calibrate");
  options.progress = [&](const Progress& now) {
    if (stop_was_requested()) throw Error(ErrorCode::kInterrupted, "interrupted");
    if (bar) bar->show(now);
  };
  options.write = [&bar, write = options.write](const Plan& plan) {
    bar.reset();
    write(plan);
  };
  invocation.means.calibrate(options);
}

}  // namespace quantmill::cli
