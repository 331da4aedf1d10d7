// An estimate of memory, and the flags that say what it is for.
#pragma once

#include <CLI/App.hpp>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "quantmill/tools/budget/memory.h"

namespace quantmill::cli {

/// Adds --ctx, with this help, and --cache-type, which needs it.
void add_context_flags(CLI::App& app, ContextOptions& context, const std::string& help);

/// As in "1.06 GB for 4096 tokens: 820.11 MB of weights, ...".
std::string memory_text(const MemoryEstimate& memory);

nlohmann::ordered_json memory_json(const MemoryEstimate& memory);

}  // namespace quantmill::cli
