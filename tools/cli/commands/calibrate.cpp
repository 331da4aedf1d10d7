// quantmill calibrate
#include <memory>

#include "calibration_flags.h"
#include "commands/commands.h"
#include "flags.h"
#include "runner_flags.h"
#include "view/calibration_view.h"

namespace quantmill::cli {
namespace {

int calibrate_into_files(const Invocation& invocation, CalibrateOptions options, bool json) {
  require_runner(invocation);
  CalibrationSummary summary;
  options.summary = &summary;
  options.source.force = options.force;
  const RunFlags flags{.json = json, .threads = options.runner.threads};
  options.write = [&](const Plan& plan) {
    if (!json) print_calibration(invocation, summary);
    execute(invocation, plan, flags, {}, calibration_json(invocation, summary));
  };
  calibrate_with_bar(invocation, options);
  return 0;
}

Action define_calibrate(CLI::App& app) {
  const auto options = std::make_shared<CalibrateOptions>();
  const auto json = std::make_shared<bool>();
  app.add_option("MODEL", options->model, "A GGUF model, or a Transformers folder")->required();
  app.add_option("TEXT", options->more_texts,
                 "Plain text or JSON Lines. Without any, the model writes its own");
  app.add_option("-o,--output", options->output, "The imatrix; NAME.feedback.gguf goes beside it")
      ->type_name("FILE")
      ->required();
  add_calibration_flags(app, *options);
  app.add_flag("--imatrix-only", options->imatrix_only,
               "Write only what llama-imatrix would: no feedback and no losses");
  app.add_option("--save-text", options->save_text, "Write the model's own text, as JSON Lines")
      ->type_name("FILE");
  add_runnable_flags(app, options->source);
  add_threads_flag(app, options->runner.threads);
  app.add_flag("--json", *json, "Print the result as JSON");
  app.add_flag("-f,--force", options->force,
               "Replace a file that is no calibration, and convert as `quantize --force` does");
  return [options, json](const Invocation& invocation) {
    return calibrate_into_files(invocation, *options, *json);
  };
}

}  // namespace

Command calibrate_command() {
  return {
      "calibrate", "Run a model, for an imatrix with error feedback.",
      "  quantmill calibrate Model-7B/ -o model.imatrix.gguf\n"
      "  quantmill calibrate model.gguf wiki.txt chats.jsonl --chunks 100 -o model.imatrix.gguf\n"
      "  quantmill quantize --imatrix model.imatrix.gguf model.gguf model-Q4_K_M.gguf Q4_K_M",
      define_calibrate};
}

}  // namespace quantmill::cli
