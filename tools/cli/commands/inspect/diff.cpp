// quantmill diff
#include "quantmill/tools/diff.h"

#include "commands/commands.h"
#include "commands/inspect/inspected.h"
#include "flags.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/run.h"
#include "view/inspect/diff_view.h"

namespace quantmill::cli {
namespace {

struct DiffArguments {
  std::string before;
  std::string after;
  int threads = 0;
  bool json = false;
  std::optional<std::string> report;
  bool force = false;
};

int run_diff(const Invocation& invocation, const DiffArguments& arguments) {
  const OpenedModel before = open_and_warn(invocation, arguments.before);
  const OpenedModel after = open_and_warn(invocation, arguments.after);
  const auto report_on = [&](const ModelDiff& difference) {
    return plan_report(before.model, after.model, difference, *arguments.report, {arguments.force});
  };
  if (arguments.report) report_on({});  // A bad path is refused before the long part.
  const ModelDiff result = diff(before, after, arguments.threads);
  for (const std::string& line : result.warnings) invocation.warn(line);
  if (arguments.report) run(report_on(result), {.threads = 1});
  if (arguments.json) {
    print_json(diff_json(result));
  } else {
    print_diff(result);
  }
  return 0;
}

Action define_diff(CLI::App& app) {
  const auto arguments = std::make_shared<DiffArguments>();
  app.add_option("A", arguments->before, "The model that errors are relative to")->required();
  app.add_option("B", arguments->after, "The model to compare with it")->required();
  add_threads_flag(app, arguments->threads);
  app.add_flag("--json", arguments->json, "Print one JSON object");
  app.add_option("--report", arguments->report, "Write a page on B's errors and bytes")
      ->type_name("FILE.html");
  app.add_flag("-f,--force", arguments->force, "Let that page replace a file of another kind");
  return [arguments](const Invocation& invocation) { return run_diff(invocation, *arguments); };
}

}  // namespace

Command diff_command() {
  return {"diff", "Compare two models' metadata and values, the worst first.",
          "  quantmill diff model-BF16.gguf model-Q4_K_M.gguf\n"
          "  quantmill diff model.safetensors model-Q4_K_M.gguf",
          define_diff};
}

}  // namespace quantmill::cli
