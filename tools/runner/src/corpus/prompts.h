// What a chat model is asked when it writes its own text.
#pragma once

#include <cstdint>
#include <vector>

namespace quantmill {

/// Evaluation gets a quarter of each kind, and calibration the others.
std::vector<const char*> prompts_for(bool evaluation);

/// One of a few, for any number.
const char* system_prompt(std::uint64_t number);

}  // namespace quantmill
