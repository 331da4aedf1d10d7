// quantmill eval
#include <memory>

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/os/signals.h"
#include "quantmill/tools/text/sizes.h"
#include "runner_flags.h"
#include "view/evaluation_view.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

struct EvalArguments {
  EvaluateOptions options;
  bool json = false;
  bool markdown = false;
};

Evaluation evaluate_with_bar(const Means& means, EvaluateOptions options) {
  // Any other base is converted into a file that must be removed.
  if (options.base.extension() != ".gguf" || !options.source.adapters.empty()) defer_stop_signals();
  ProgressBar bar("evaluate");
  options.progress = [&](const Progress& now) {
    if (stop_was_requested()) throw Error(ErrorCode::kInterrupted, "interrupted");
    bar.show(now);
  };
  return means.evaluate(options);
}

Action define_eval(CLI::App& app) {
  const auto arguments = std::make_shared<EvalArguments>();
  EvaluateOptions& options = arguments->options;
  app.add_option("BASE", options.base, "The unquantized model: GGUF, or a Transformers folder")
      ->required();
  app.add_option("FILE", options.files, "The GGUF models to judge")->required();
  add_valued(app, "--text", "TEXT",
             "Plain text or JSON Lines; repeatable (default: the base's own)",
             [&](const std::string& path) { options.texts.emplace_back(path); });
  add_chunk_flags(app, options.context, options.chunks,
                  "Use at most this many chunks (default: all, or 32 of its own text)");
  add_valued(app, "--seed", "N", "Of its own text (default: 0)",
             [&](const std::string& text) { options.seed = parse_count("--seed", text, 0); });
  add_valued(app, "--max-memory", "SIZE", "For the base's predictions (default: 2GiB)",
             [&](const std::string& size) { options.max_memory = parse_size(size); });
  add_runnable_flags(app, options.source);
  app.add_flag("-f,--force", options.source.force, "Convert a folder as `quantize --force` does");
  add_gpu_flags(app, options.runner);
  add_threads_flag(app, options.runner.threads);
  app.add_flag("--markdown", arguments->markdown, "Print a table for a model card")
      ->excludes(app.add_flag("--json", arguments->json, "Print one JSON object"));
  return [arguments](const Invocation& invocation) {
    require_runner(invocation);
    const Evaluation result = evaluate_with_bar(invocation.means, arguments->options);
    for (const std::string& warning : result.warnings) invocation.warn(warning);
    if (arguments->json) {
      print_evaluation_json(arguments->options, result);
    } else {
      print_evaluation(arguments->options, result, arguments->markdown);
    }
    return 0;
  };
}

}  // namespace

Command eval_command() {
  return {"eval", "Measure how far quantized files' predictions are from their base's.",
          "  quantmill eval model.gguf model-Q4_K_M.gguf model-IQ3_M.gguf\n"
          "  quantmill eval Model-7B/ quants/*.gguf --text wiki.txt --chunks 100 --markdown",
          define_eval};
}

}  // namespace quantmill::cli
