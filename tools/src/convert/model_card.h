// What a folder says about its model: the keys under "general.".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/folder/folder.h"
#include "convert/folder/json.h"
#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// Adds general.type, the name and its parts, the licence, base models, datasets, tags, languages
/// and sampling defaults. `config` is all of config.json, and `parameters` the number of weights.
/// A card that cannot be read is only a warning.
///
/// llama.cpp treats special tokens differently if the name has "phi3" in it, so the name is made to
/// agree with the tokenizer: call this with general.architecture set, and after add_tokenizer().
void add_general_keys(Metadata& metadata, Folder& folder, const Json& config,
                      std::uint64_t parameters, std::vector<std::string>& warnings);

}  // namespace quantmill
