// The families of models that can be converted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "convert/families/table.h"
#include "convert/folder/json.h"

namespace quantmill::family {

std::vector<Family> llama_families();
std::vector<Family> qwen_families();
std::vector<Family> gemma_families();
std::vector<Family> deepseek_families();
std::vector<Family> gpt_families();
std::vector<Family> bert_families();
const std::vector<Family>& all_families();

/// The part of config.json that describes the language model.
Json text_config_of(const Json& config);

/// The class that config.json names, or else its model type. Empty if it has neither.
std::string class_of(const Json& config);

/// The family of the language model in config.json, or null.
const Family* family_of(const Json& config);

}  // namespace quantmill::family
