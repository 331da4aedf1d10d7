// quantmill info
#include "commands/commands.h"
#include "commands/inspect/inspected.h"
#include "flags.h"
#include "view/inspect/info_view.h"

namespace quantmill::cli {
namespace {

struct InfoArguments {
  FileWords files;
  InfoParts parts;
  bool shard_only = false;
  bool json = false;
};

int run_info(const Invocation& invocation, const InfoArguments& arguments) {
  bool is_first = true;
  const auto inspect = [&](const Inspected& model, Json& json) {
    warn_of_faults(invocation, model.opened);
    if (arguments.json) return move_members(json, info_json(model.opened.model, arguments.parts));
    print_info(model.opened.model, arguments.parts, is_first);
    is_first = false;
  };
  inspect_models(invocation, arguments.files.paths(invocation),
                 {.inspect = inspect, .shard_only = arguments.shard_only});
  return 0;
}

Action define_info(CLI::App& app) {
  const auto arguments = std::make_shared<InfoArguments>();
  arguments->files.add_to(app)->required();
  app.add_flag("--summary", arguments->parts.summary_only,
               "Leave out the metadata and the tensors");
  app.add_flag("--full", arguments->parts.full, "Do not shorten arrays and strings");
  app.add_flag("--shard", arguments->shard_only, "Read this file alone, without the other shards");
  add_context_flags(app, arguments->parts.context,
                    "Estimate llama.cpp's memory for this many tokens");
  app.add_flag("--json", arguments->json, "Print one JSON object");
  return [arguments](const Invocation& invocation) { return run_info(invocation, *arguments); };
}

}  // namespace

Command info_command() {
  return {"info", "Show a model's sizes, metadata and tensors.",
          "  quantmill info model.gguf\n"
          "  quantmill info --summary quants/*.gguf\n"
          "  quantmill info --json --full model-00001-of-00003.gguf",
          define_info};
}

}  // namespace quantmill::cli
