// quantmill imatrix
#include <memory>

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/os/program.h"
#include "quantmill/tools/plan/join.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

Plan join_with_bar(const Invocation& invocation, JoinOptions options) {
  const Means& means = invocation.means;
  if (!means.join_calibrations) {
    // Where that program is missing, plan_join() says what else can be done.
    if (!means.meet_team && joins_feedback(options))
      become_program("quantmill-calibrate", invocation.arguments);
    return plan_join(options);
  }
  ProgressBar bar("join");
  options.progress = [&](double done) { bar.show({done}); };
  return means.join_calibrations(options);
}

Action define_imatrix(CLI::App& app) {
  const auto options = std::make_shared<JoinOptions>();
  const auto flags = std::make_shared<RunFlags>();
  app.add_option("FILE", options->files, "Imatrices of one model, in GGUF or the legacy format")
      ->required();
  app.add_option("-o,--output", options->output, "GGUF, or the legacy format for NAME.dat")
      ->type_name("FILE")
      ->required();
  app.add_flag("--no-feedback", options->no_feedback, "Leave out the files' error feedback");
  add_run_flags(app, *flags, "Replace a file that is no imatrix");
  return [options, flags](const Invocation& invocation) {
    options->force = flags->force;
    options->threads = flags->threads;
    return execute(invocation, join_with_bar(invocation, *options), *flags);
  };
}

}  // namespace

Command imatrix_command() {
  return {"imatrix", "Join imatrices or calibrations, or convert between the two formats.",
          "  quantmill imatrix prose.gguf code.gguf -o both.gguf\n"
          "  quantmill imatrix model.imatrix.gguf -o imatrix.dat",
          define_imatrix};
}

}  // namespace quantmill::cli
