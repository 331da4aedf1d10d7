#include "runner_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "flags.h"
#include "quantmill/os/program.h"

namespace quantmill::cli {

void add_gpu_flags(CLI::App& app, RunnerOptions& options) {
  add_valued(app, "--gpu-layers,--n-gpu-layers", "N",
             "Or -ngl: the layers to put on a GPU (default: all, if libllama has one)",
             [&](const std::string& text) {
               options.gpu_layers.reset();
               if (text != "all" && text != "auto")
                 options.gpu_layers = parse_count("--gpu-layers", text, -1);
             });
  app.add_flag("--cpu-moe", options.cpu_moe, "Keep the experts in main memory");
}

void add_chunk_flags(CLI::App& app, std::uint32_t& context, std::uint32_t& chunks,
                     const std::string& chunks_help) {
  add_valued(app, "-c,--ctx-size", "N", fmt::format("Tokens in a chunk (default: {})", context),
             [&](const std::string& text) { context = parse_count("--ctx-size", text, 0); });
  add_valued(app, "--chunks", "N", chunks_help, [&](const std::string& text) {
    chunks = std::max(parse_count("--chunks", text, INT_MIN), 0);
  });
}

void add_runnable_flags(CLI::App& app, SourceOptions& options) {
  add_valued(app, "--lora", "ADAPTER[:SCALE]", "Merge an adapter into the model; repeatable",
             [&](const std::string& text) { options.adapters.push_back(parse_adapter(text)); });
  add_valued(app, "--override-kv", "KEY=TYPE:VALUE", "Only tokenizer.ggml.pre, for a folder",
             [&](const std::string& text) {
               options.pre_tokenizer = MetadataOptions{.override_kv = {text}}.pre_tokenizer();
               if (options.pre_tokenizer.empty()) {
                 throw Error(ErrorCode::kInvalidArgument,
                             "--override-kv can only name tokenizer.ggml.pre here");
               }
             });
}

void require_runner(const Invocation& invocation) {
  if (invocation.means.evaluate) return;
  become_program("quantmill-calibrate", invocation.arguments);
  throw Error(ErrorCode::kUnsupported,
              "running a model needs quantmill-calibrate, which is built only where llama.cpp is "
              "found: run `scripts/quickstart --runner`, or build with "
              "`cmake -DQUANTMILL_LLAMA_PREFIX=DIR`");
}

}  // namespace quantmill::cli
