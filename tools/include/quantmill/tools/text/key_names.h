// Hints for keys that people misspell. All of it is safe on untrusted text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// What a key that the model lacks may have been meant as: keys of the model, and common keys of
/// llama.cpp. Empty for one of those common keys, and for the next of a numbered series.
std::vector<std::string> keys_near(std::string_view key, const Metadata& metadata);

/// The kNotFound for a key that the model lacks. It suggests the model's nearest, or lists them.
Error unknown_key(std::string_view key, const Metadata& metadata);

}  // namespace quantmill
