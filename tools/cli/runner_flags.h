// What the commands that run a model share.
#pragma once

#include <CLI/App.hpp>
#include <cstdint>

#include "invocation.h"
#include "quantmill/calibrate/runner_options.h"

namespace quantmill::cli {

/// Adds -ngl and --cpu-moe.
void add_gpu_flags(CLI::App& app, RunnerOptions& options);

/// Adds -c and --chunks. `chunks_help` says what that limits, and its default.
void add_chunk_flags(CLI::App& app, std::uint32_t& context, std::uint32_t& chunks,
                     const std::string& chunks_help);

/// Adds --lora, and --override-kv for the one key that converting a folder may need.
void add_runnable_flags(CLI::App& app, SourceOptions& options);

/// Returns if this program has libllama. Otherwise it becomes quantmill-calibrate, the one beside
/// this program or else one on the PATH, with the same arguments.
void require_runner(const Invocation& invocation);

}  // namespace quantmill::cli
