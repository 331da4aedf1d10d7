// quantmill split and quantmill merge
#include <memory>

#include "commands/commands.h"
#include "commands/path_words.h"
#include "flags.h"

namespace quantmill::cli {
namespace {

struct SplitArguments {
  std::string input;
  std::string output;
  bool merge = false;
  Sharding sharding;
  RunFlags run;
};

int split_or_merge(const Invocation& invocation, const SplitArguments& arguments) {
  const Model model = Model::open(arguments.input);
  const bool force = arguments.run.force;
  return execute(invocation,
                 arguments.merge
                     ? plan_merge(model, arguments.output, force)
                     : plan_split(model, prefix_of_shards(arguments.input, arguments.output),
                                  or_default(arguments.sharding), force),
                 arguments.run);
}

Action define_split(CLI::App& app) {
  const auto arguments = std::make_shared<SplitArguments>();
  app.add_option("INPUT", arguments->input, "A GGUF file, or any shard of a set to cut anew")
      ->required();
  app.add_option("OUTPUT", arguments->output,
                 "NAME or NAME.gguf, for NAME-00001-of-0000N.gguf and so on; or FOLDER/")
      ->required();
  add_shard_flags(app, arguments->sharding);
  app.add_flag("--split")->description("Split, which is the default: 128 tensors to a shard");
  app.add_flag("--merge", arguments->merge, "Do as `quantmill merge` instead")
      ->excludes("--split", "--split-max-tensors", "--split-max-size", "--split-by-layers",
                 "--no-tensor-first-split");
  add_run_flags(app, arguments->run, "Replace any file, even a float model");
  return
      [arguments](const Invocation& invocation) { return split_or_merge(invocation, *arguments); };
}

Action define_merge(CLI::App& app) {
  const auto arguments = std::make_shared<SplitArguments>();
  arguments->merge = true;
  app.add_option("SHARD", arguments->input, "Any shard of the set")->required();
  app.add_option("OUTPUT", arguments->output, "The file to write")->required();
  app.add_flag("--merge")->description("Accepted, since llama-gguf-split needs it");
  add_run_flags(app, arguments->run, "Replace OUTPUT if it exists");
  return
      [arguments](const Invocation& invocation) { return split_or_merge(invocation, *arguments); };
}

}  // namespace

Command split_command() {
  return {"split", "Cut a model into shards.",
          "  quantmill split --split-max-size 48G model.gguf shards/model\n"
          "  quantmill split --split-by-layers 4 model.gguf stages/model",
          define_split};
}

Command merge_command() {
  return {"merge", "Join a set of shards into one file.",
          "  quantmill merge shards/model-00001-of-00003.gguf model.gguf", define_merge};
}

}  // namespace quantmill::cli
