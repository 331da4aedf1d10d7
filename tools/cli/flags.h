// The flags that several commands share.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "execute.h"
#include "quantmill/tools/budget/memory.h"
#include "quantmill/tools/shards.h"

namespace quantmill::cli {

/// Adds a flag with one value. Where it is repeated, `use` gets each value in the order of the
/// command line, also among other such flags.
CLI::Option* add_valued(CLI::App& app, const std::string& name, const std::string& value,
                        const std::string& help,
                        const std::function<void(const std::string&)>& use);

/// Lets the command take more words than the positional arguments that it names. They go to
/// further_words(), since a list of CLI11's would take a word such as [1,2] apart.
void allow_further_words(CLI::App& app);

/// Throws kInvalidArgument if one of them is an unknown flag.
std::vector<std::string> further_words(const CLI::App& app);

void add_threads_flag(CLI::App& app, int& threads);

/// Adds --dry-run, --json, --threads and --force. `force_help` says what that allows.
void add_run_flags(CLI::App& app, RunFlags& flags, const std::string& force_help);

/// Adds the flags that cut shards. They fill in `sharding`, and exclude each other.
void add_shard_flags(CLI::App& app, Sharding& sharding);

/// Adds --ctx, with this help, and --cache-type, which needs it.
void add_context_flags(CLI::App& app, ContextOptions& context, const std::string& help);

/// `sharding`, with llama-gguf-split's 128 tensors to a shard if it names no cut.
Sharding or_default(Sharding sharding);

/// The number that all of `text` spells in decimal. Throws kInvalidArgument, naming `what`, unless
/// it lies from `least` to 2^31 - 1.
int parse_count(std::string_view what, std::string_view text, int least);

}  // namespace quantmill::cli
