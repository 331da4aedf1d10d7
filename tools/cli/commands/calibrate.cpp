// quantmill calibrate
#include <memory>

#include "commands/commands.h"
#include "execute.h"
#include "flags.h"
#include "quantmill/os/program.h"
#include "quantmill/tools/text/sizes.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

/// Becomes the program that has libllama: the one beside this program, or else one on the PATH.
[[noreturn]] void start_calibrator(const std::vector<std::string>& command_line) {
  become_program("quantmill-calibrate", command_line);
  throw Error(
      ErrorCode::kUnsupported,
      "calibrating needs quantmill-calibrate, which is built only where llama.cpp is found: "
      "run scripts/build-llama, then build quantmill with `cmake -DQUANTMILL_LLAMA_PREFIX=DIR`");
}

Plan calibrate_with_bar(const Means& means, CalibrateOptions options) {
  ProgressBar bar;
  options.progress = [&](const Progress& now) { bar.show(now); };
  return means.calibrate(options);
}

Action define_calibrate(CLI::App& app) {
  const auto options = std::make_shared<CalibrateOptions>();
  const auto flags = std::make_shared<RunFlags>();
  app.add_option("MODEL", options->model, "A GGUF model that llama.cpp can run")->required();
  app.add_option("TEXT", options->more_texts,
                 "Plain text or JSON Lines. Without any, the model writes its own");
  app.add_flag("--text-only", options->text_only);
  app.add_option("--seed", options->seed);
  app.add_option("--save-text", options->save_text);
  app.add_option("-o,--output", options->output, "The imatrix; NAME.feedback.gguf goes beside it")
      ->required();
  app.add_option("-c,--ctx-size", options->context, "Tokens in a chunk")->capture_default_str();
  app.add_option_function<int>(
      "--chunks", [options](int count) { options->chunks = std::max(count, 0); },
      "Use at most this many chunks (default: all)");
  app.add_option("--width", options->width, "The most columns that feed errors to each other")
      ->capture_default_str();
  app.add_option_function<std::string>(
      "--max-memory",
      [options](const std::string& size) { options->max_memory = parse_size(size); },
      "Narrow the width until the moments fit this size (default: 4GiB)");
  add_threads_flag(app, options->runner.threads);
  app.add_flag("--json", flags->json, "Print the result as JSON");
  app.add_flag("-f,--force", options->force, "Replace a file that is no calibration");
  return [options, flags](const Invocation& invocation) {
    if (!invocation.means.calibrate) start_calibrator(invocation.arguments);
    flags->threads = options->runner.threads;
    return execute(invocation, calibrate_with_bar(invocation.means, *options), *flags);
  };
}

}  // namespace

Command calibrate_command() {
  return {"calibrate", "Run a model on a text, for an imatrix with error feedback.",
          "  quantmill calibrate model.gguf calibration.txt --chunks 100 -o model.imatrix.gguf\n"
          "  quantmill quantize --imatrix model.imatrix.gguf model.gguf model-Q4_K_M.gguf Q4_K_M",
          define_calibrate};
}

}  // namespace quantmill::cli
