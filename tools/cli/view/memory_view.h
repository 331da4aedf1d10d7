// An estimate of memory, as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "quantmill/tools/budget/memory.h"

namespace quantmill::cli {

/// As in "1.06 GB for 4096 tokens: 820.11 MB of weights, ...".
std::string memory_text(const MemoryEstimate& memory);

nlohmann::ordered_json memory_json(const MemoryEstimate& memory);

}  // namespace quantmill::cli
