// quantmill verify
#include "quantmill/tools/verify.h"

#include "commands/commands.h"
#include "commands/inspect/inspected.h"
#include "console/console.h"
#include "flags.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/summary.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

struct VerifyArguments {
  FileWords files;
  int threads = 0;
};

Json verification_json(const Verification& result) {
  return {{"ok", result.errors.empty()}, {"errors", result.errors}, {"warnings", result.warnings}};
}

void verify_one(const Invocation& invocation, const Inspected& model, int threads, Json& json) {
  const OpenedModel& opened = model.opened;
  Verification result = with_bar("verify", [&](const ReadProgress& progress) {
    return verify(opened.model, threads, progress);
  });
  for (const std::string& line : opened.warnings) invocation.warn(line);
  for (const std::string& line : result.warnings) invocation.warn(model.place + line);
  for (const std::string& line : opened.faults) invocation.fail({ErrorCode::kMalformed, line});
  for (const std::string& line : result.errors)
    invocation.fail(Error(ErrorCode::kMalformed, line).within(model.file));
  result.warnings.insert(result.warnings.begin(), opened.warnings.begin(), opened.warnings.end());
  result.errors.insert(result.errors.begin(), opened.faults.begin(), opened.faults.end());

  json.update(verification_json(result));
  if (console_mode().json || (console_mode().quiet && result.errors.empty())) return;
  fmt::print("{}: {} (files: {}, tensors: {}, errors: {}, warnings: {})\n", printable(model.file),
             result.errors.empty() ? "ok" : "failed", files_of(opened.model).size(),
             opened.model.tensors().size(), result.errors.size(), result.warnings.size());
}

Action define_verify(CLI::App& app) {
  const auto arguments = std::make_shared<VerifyArguments>();
  arguments->files.add_to(app)->required();
  add_threads_flag(app, arguments->threads);
  return [arguments](const Invocation& invocation) {
    const auto inspect = [&](const Inspected& model, Json& json) {
      verify_one(invocation, model, arguments->threads, json);
    };
    // That a file does not open is a finding too.
    const auto note_failure = [](const Error& error, Json& json) {
      json.update(verification_json({{error.what()}, {}}));
    };
    inspect_models(invocation, arguments->files.paths(invocation), {inspect, note_failure});
    return 0;
  };
}

}  // namespace

Command verify_command() {
  return {"verify", "Check models' structure and values, and that llama.cpp can run them.",
          "  quantmill verify model.gguf\n"
          "  quantmill verify quants/*.gguf",
          define_verify};
}

}  // namespace quantmill::cli
