// quantmill verify
#include "quantmill/tools/verify.h"

#include "commands/commands.h"
#include "commands/inspected.h"
#include "flags.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/summary.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

struct VerifyArguments {
  std::string file;
  int threads = 0;
  bool json = false;
};

void print_verification_json(const std::string& file, const Verification& result) {
  print_json({{"file", file},
              {"ok", result.errors.empty()},
              {"errors", result.errors},
              {"warnings", result.warnings}});
}

/// That a file does not open is a finding too, which a reader of the JSON must be told.
OpenedModel open_to_verify(const VerifyArguments& arguments) {
  try {
    return open_to_inspect(arguments.file);
  } catch (const Error& error) {
    if (arguments.json) print_verification_json(arguments.file, {{error.what()}, {}});
    throw;
  }
}

int run_verify(const Invocation& invocation, const VerifyArguments& arguments) {
  const OpenedModel opened = open_to_verify(arguments);
  const Model& model = opened.model;
  Verification result = verify(model, arguments.threads);
  const std::string file = printable(arguments.file);
  result.warnings.insert(result.warnings.begin(), opened.warnings.begin(), opened.warnings.end());
  for (const std::string& line : result.warnings) invocation.warn(line);
  for (const std::string& line : opened.faults) invocation.fail({ErrorCode::kMalformed, line});
  for (const std::string& line : result.errors)
    invocation.fail(Error(ErrorCode::kMalformed, line).within(file));
  result.errors.insert(result.errors.begin(), opened.faults.begin(), opened.faults.end());
  if (arguments.json) {
    print_verification_json(arguments.file, result);
  } else {
    fmt::print("{}: {} (files: {}, tensors: {}, errors: {}, warnings: {})\n", file,
               result.errors.empty() ? "ok" : "failed", files_of(model).size(),
               model.tensors().size(), result.errors.size(), result.warnings.size());
  }
  return result.errors.empty() ? 0 : 1;
}

Action define_verify(CLI::App& app) {
  const auto arguments = std::make_shared<VerifyArguments>();
  app.add_option("FILE", arguments->file, kInspectedHelp)->required();
  add_threads_flag(app, arguments->threads);
  app.add_flag("--json", arguments->json, "Print one JSON object");
  return [arguments](const Invocation& invocation) { return run_verify(invocation, *arguments); };
}

}  // namespace

Command verify_command() {
  return {"verify", "Check a model's structure, shards and values.",
          "  quantmill verify model.gguf", define_verify};
}

}  // namespace quantmill::cli
