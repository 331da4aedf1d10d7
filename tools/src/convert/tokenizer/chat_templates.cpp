// Chat templates, from the places where Transformers looks and in its order.
#include <algorithm>
#include <functional>
#include <map>

#include "convert/tokenizer/stages.h"

namespace quantmill {
namespace {

/// By name.
std::map<std::string, std::string> find_chat_templates(const TokenizerFiles& files) {
  constexpr std::string_view kMore = "additional_chat_templates";
  std::map<std::string, std::string> templates;
  if (auto text = files.folder.text("chat_template.jinja")) templates["default"] = std::move(*text);
  for (const std::string& name : files.folder.list(kMore)) {
    const std::filesystem::path file = std::filesystem::path(kMore) / name;
    if (file.extension() != ".jinja" || name.starts_with('.')) continue;
    templates[file.stem().string()] = files.folder.text(file.string()).value_or("");
  }
  std::erase_if(templates, [](const auto& entry) { return entry.second.empty(); });
  if (!templates.empty()) return templates;

  const Json field = files.folder.json("chat_template.json")["chat_template"].or_else(
      files.settings["chat_template"]);
  if (field.is_array()) {
    for (const Json& item : field.items()) {
      templates[item["name"].as<std::string>()] = item["template"].as<std::string>();
    }
  } else if (field.is_object()) {
    for (const auto& [name, text] : field.members()) {
      templates[std::string(name)] = text.as<std::string>();
    }
  } else if (field) {
    templates["default"] = field.as<std::string>();
  }
  return templates;
}

}  // namespace

void set_chat_templates(Metadata& metadata, const TokenizerFiles& files) {
  const auto templates = find_chat_templates(files);
  std::vector<std::string> names;
  for (const auto& [name, text] : templates) {
    if (name == "default" || templates.size() == 1) {
      metadata.set(kChatTemplateKey, text);
      continue;
    }
    std::string safe = name;
    std::ranges::replace_if(safe, std::not_fn(is_ascii_alphanumeric), '_');
    const std::string key = std::string(kChatTemplateKey) + '.' + safe;
    if (!metadata.contains(key)) names.push_back(safe);
    metadata.set(key, text);
  }
  if (!names.empty()) metadata.set("tokenizer.chat_templates", Value::array(names));
}

}  // namespace quantmill
