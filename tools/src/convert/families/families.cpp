#include "convert/families/families.h"

#include <algorithm>
#include <iterator>

namespace quantmill::family {
namespace {

const Family* family_named(std::string_view name) {
  for (const Family& family : all_families()) {
    if (std::ranges::count(family.classes, name) + std::ranges::count(family.model_types, name)) {
      return &family;
    }
  }
  return nullptr;
}

}  // namespace

const std::vector<Family>& all_families() {
  static const std::vector<Family> families = [] {
    std::vector<Family> all;
    for (const auto group : {llama_families, qwen_families, gemma_families, deepseek_families,
                             gpt_families, bert_families}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    return all;
  }();
  return families;
}

Json text_config_of(const Json& config) {
  const Json text = config["text_config"];
  return text.is_object() ? text : config;
}

std::string class_of(const Json& config) {
  const Json classes = config["architectures"];
  const Json name =
      classes.is_array() && classes.size() > 0 ? classes.items().front() : config["model_type"];
  return name.is_string() ? name.as<std::string>() : "";
}

const Family* family_of(const Json& config) {
  const Family* outer = family_named(class_of(config));
  return outer != nullptr ? outer : family_named(class_of(text_config_of(config)));
}

}  // namespace quantmill::family
