// quantmill export
#include "quantmill/tools/export.h"

#include <memory>

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill::cli {
namespace {

struct ExportArguments {
  std::string input;
  std::string output;
  ExportOptions options;
  RunFlags run;
};

Action define_export(CLI::App& app) {
  const auto arguments = std::make_shared<ExportArguments>();
  ExportOptions& options = arguments->options;
  app.add_option("INPUT", arguments->input, "A GGUF file, or any shard of a set")->required();
  app.add_option("OUTPUT", arguments->output, "NAME.safetensors, or NAME.npy for one tensor")
      ->required();
  add_valued(app, "--type", "TYPE", "F32 (the default), F16 or BF16",
             [&](const std::string& text) { options.type = parse_type(text); });
  add_valued(app, "--tensor", "PATTERN",
             "Only the tensor of this name, or those that match; may be repeated",
             [&](const std::string& text) { options.tensors.push_back(text); });
  add_valued(app, "--split-max-size", "SIZE", "Write shards within 5G, 2GiB, ... and their index",
             [&](const std::string& text) { options.split_max_size = parse_size(text); });
  add_run_flags(app, arguments->run, "Replace OUTPUT if it exists");
  return [arguments](const Invocation& invocation) {
    arguments->options.force = arguments->run.force;
    return execute(
        invocation,
        plan_export(Model::open(arguments->input), arguments->output, arguments->options),
        arguments->run);
  };
}

}  // namespace

Command export_command() {
  return {"export", "Write decoded tensors as safetensors or .npy.",
          "  quantmill export --type BF16 --split-max-size 5G model.gguf out/model.safetensors\n"
          "  quantmill export --tensor token_embd.weight model.gguf embedding.npy",
          define_export};
}

}  // namespace quantmill::cli
