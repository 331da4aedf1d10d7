// quantmill verify
#include "quantmill/tools/verify.h"

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/tensor/text.h"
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
Model open_to_verify(const VerifyArguments& arguments) {
  try {
    return Model::open(arguments.file);
  } catch (const Error& error) {
    if (arguments.json) print_verification_json(arguments.file, {{error.what()}, {}});
    throw;
  }
}

int run_verify(const Invocation& invocation, const VerifyArguments& arguments) {
  const Model model = open_to_verify(arguments);
  const Verification result = verify(model, arguments.threads);
  const std::string file = printable(arguments.file);
  for (const std::string& line : result.warnings) invocation.warn(line);
  for (const std::string& line : result.errors)
    fmt::print(stderr, "quantmill: {}: {}\n", file, line);
  if (arguments.json) {
    print_verification_json(arguments.file, result);
  } else {
    fmt::print("{}: {} (files: {}, tensors: {}, errors: {}, warnings: {})\n", file,
               result.errors.empty() ? "ok" : "failed", model.shards().size(),
               model.tensors().size(), result.errors.size(), result.warnings.size());
  }
  return result.errors.empty() ? 0 : 1;
}

Action define_verify(CLI::App& app) {
  const auto arguments = std::make_shared<VerifyArguments>();
  app.add_option("FILE", arguments->file, "A model, or any of its shards")->required();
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
