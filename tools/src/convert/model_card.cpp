#include "convert/model_card.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>

#include "convert/hub.h"
#include "convert/tokenizer/tokenizer.h"
#include "quantmill/tensor/text.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

constexpr std::string_view kCardFile = "README.md";

/// The YAML between a first line "---" and the next such line. Empty if there is none.
std::string_view card_header(std::string_view text) {
  const auto is_fence = [&](std::size_t start) {
    return trimmed(text.substr(start, text.find('\n', start) - start)) == "---";
  };
  text = trimmed(text);
  if (!is_fence(0)) return {};
  for (std::size_t end = text.find("\n---"); end != text.npos; end = text.find("\n---", end + 1)) {
    if (is_fence(end + 1)) return text.substr(0, end + 1);
  }
  return {};
}

/// A field that is one text or a list of them. Whatever else it holds is passed over.
std::vector<std::string> card_texts(const YAML::Node& card, const char* key) {
  // Through aliases, a small card could repeat a long text very often.
  constexpr std::size_t kMostItems = 1000;
  constexpr std::size_t kLongestText = 1000;
  std::vector<std::string> texts;
  const auto add = [&](const YAML::Node& node) {
    if (!node.IsScalar() || texts.size() == kMostItems) return;
    const std::string& text = node.Scalar();
    if (text.size() <= kLongestText && !trimmed(text).empty() && is_utf8(text))
      texts.emplace_back(trimmed(text));
  };
  if (const YAML::Node field = card[key]; field && field.IsSequence()) {
    for (const YAML::Node& item : field) add(item);
  } else if (field) {
    add(field);
  }
  return texts;
}

std::string hyphens_as_spaces(std::string_view name) {
  std::string result(name);
  std::ranges::replace(result, '-', ' ');
  return result;
}

/// Sets general.`group`.count and the keys of each entry, from names such as ORG/NAME.
void set_card_sources(Metadata& keys, std::string_view group, const std::vector<std::string>& ids) {
  constexpr std::string_view kHub = "https://huggingface.co/";
  const std::string hub = fmt::format("{}{}", kHub, group == "dataset" ? "datasets/" : "");
  std::uint32_t count = 0;
  for (std::string_view id : ids) {
    if (id.starts_with(hub)) id.remove_prefix(hub.size());
    const std::size_t slash = id.find('/');
    const bool is_url = id.starts_with("https://") || id.starts_with("http://");
    // Trainers also leave the paths of their own disks here.
    if (!is_url && (slash != id.rfind('/') || slash == 0 || id.starts_with('.'))) continue;
    keys.set(fmt::format("general.{}.count", group), count + 1);
    const std::string prefix = fmt::format("general.{}.{}.", group, count++);
    if (is_url) {
      keys.set(prefix + "repo_url", id);
      continue;
    }
    keys.set(prefix + "name", hyphens_as_spaces(id.substr(slash + 1)));
    if (slash == id.npos) continue;
    keys.set(prefix + "organization", id.substr(0, slash));
    keys.set(prefix + "repo_url", hub + std::string(id));
  }
}

/// Throws if the card cannot be read.
Metadata read_card_keys(Folder& folder) {
  constexpr std::size_t kLargestHeader = 1 << 20;
  const std::string text = folder.text(kCardFile).value_or("");
  const std::string header(card_header(text));
  if (header.size() > kLargestHeader) {
    throw folder.error(ErrorCode::kLimit, kCardFile, "the YAML may have 1 MiB at most");
  }
  Metadata keys;
  try {
    const YAML::Node card = YAML::Load(header);
    if (!card.IsMap()) return keys;
    for (const auto& [field, key] :
         {std::pair("model_name", "general.name"), std::pair("name", "general.name"),
          std::pair("license", "general.license"),
          std::pair("license_name", "general.license.name"),
          std::pair("license_link", "general.license.link")}) {
      const auto texts = card_texts(card, field);
      if (!texts.empty()) keys.set(key, fmt::format("{}", fmt::join(texts, ",")));
    }
    set_card_sources(keys, "base_model", card_texts(card, "base_model"));
    set_card_sources(keys, "dataset", card_texts(card, "datasets"));
    auto tags = card_texts(card, "tags");
    for (const std::string& tag : card_texts(card, "pipeline_tag")) {
      if (std::ranges::count(tags, tag) == 0) tags.push_back(tag);
    }
    if (!tags.empty()) keys.set("general.tags", Value::array(tags));
    const auto languages = card_texts(card, "language");
    if (!languages.empty()) keys.set("general.languages", Value::array(languages));
  } catch (const YAML::Exception& error) {
    throw folder.error(
        ErrorCode::kMalformed, kCardFile,
        fmt::format("the YAML is not valid at line {}: {:.200}", error.mark.line + 1, error.msg));
  }
  return keys;
}

/// ORG/NAME for the Hub's cache, and otherwise the folder's own name. The config's _name_or_path
/// mostly names the model that this one was trained from, so it is the last resort.
std::string model_id_of(const Folder& folder, const Json& config) {
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(folder.path(), ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (const auto cached = cached_model_id(path)) return printable(*cached);
  const std::string id = path.filename().string();
  const bool is_commit = id.size() == 40 && id.find_first_not_of("0123456789abcdef") == id.npos;
  const auto origin =
      config["_name_or_path"].is_string() ? config["_name_or_path"].as<std::string_view>() : "";
  const bool is_hub_name = !origin.empty() && origin.find('/') == origin.rfind('/');
  return printable((id.empty() || is_commit) && is_hub_name ? origin : id);
}

bool is_decimal_word(std::string_view word) {
  return !word.empty() && word[0] != '.' && word.find_first_not_of("0123456789.") == word.npos;
}

/// "135M", "8x7B", "A3B" or "E2B" for these words in any case, and nothing for other words.
std::string size_label_of_word(std::string_view word) {
  std::string label = lower_case(word);
  if (label.empty() || !contains("mbt", std::string_view(&label.back(), 1))) return {};
  const std::size_t start = label[0] == 'a' || label[0] == 'e' ? 1 : label.find('x') + 1;
  if (!is_decimal_word(std::string_view(label).substr(start, label.size() - 1 - start))) return {};
  for (char& c : label) c = c >= 'a' && c != 'x' ? static_cast<char>(c - 'a' + 'A') : c;
  return label;
}

/// As in "124M" and "1.5B".
std::string size_label_of_count(std::uint64_t parameters) {
  double value = static_cast<double>(parameters) / 1000;
  const char* unit = "KMBT";
  for (; value >= 999.5 && unit[1] != '\0'; ++unit) value /= 1000;
  return fmt::format("{:.{}f}{}", value, value < 9.95 ? 1 : 0, *unit);
}

/// Reads a name as BASENAME-SIZE-FINETUNE-VERSION, as far as it has that form.
void set_name_parts(Metadata& metadata, const std::string& name, std::uint64_t parameters) {
  std::vector<std::string> words;
  boost::split(words, name, boost::is_any_of("- "), boost::token_compress_on);
  std::vector<std::string> basename, size, finetune, version;
  for (const std::string& word : words) {
    if (word.empty()) continue;
    const std::string label = size_label_of_word(word);
    if (lower_case(word)[0] == 'v' && is_decimal_word(word.substr(1)) && !size.empty()) {
      version.push_back(word);
    } else if (!label.empty() && finetune.empty()) {
      size.push_back(label);
    } else {
      (size.empty() ? basename : finetune).push_back(word);
    }
  }
  if (size.empty()) {
    basename.clear();
    size.push_back(size_label_of_count(parameters));
  }
  for (const auto& [key, parts] :
       {std::pair("general.version", &version), std::pair("general.finetune", &finetune),
        std::pair("general.basename", &basename), std::pair("general.size_label", &size)}) {
    if (!parts->empty()) metadata.set(key, fmt::format("{}", fmt::join(*parts, "-")));
  }
}

/// If the name has "phi3" or "phi-3" in it, llama.cpp drops the white space after added tokens, and
/// refuses a vocabulary that lacks one of Phi-3's. No key does the same.
std::string name_that_fits_tokenizer(std::string name, const Metadata& metadata, Folder& folder) {
  std::size_t phi3_tokens = 0;
  constexpr std::array<std::string_view, 4> kPhi3Tokens{"<s>", "</s>", "<unk>", "<|endoftext|>"};
  if (metadata.get<std::string_view>("tokenizer.ggml.model") == "llama") {
    const Value& tokens = metadata.at("tokenizer.ggml.tokens");
    for (std::size_t id = 0; id < tokens.size(); ++id) {
      phi3_tokens += std::ranges::count(kPhi3Tokens, tokens.string_at(id));
    }
  }
  const std::string lower = lower_case(name);
  if (phi3_tokens == kPhi3Tokens.size() && strips_after_added_tokens(folder)) {
    if (contains(lower, "phi3") || contains(lower, "phi-3")) return name;
    const std::size_t spaced = lower.find("phi 3");
    return spaced == lower.npos ? name + " (Phi-3)" : name.replace(spaced + 3, 1, "-");
  }
  for (std::size_t at = lower.size(); at-- > 0;) {
    if (lower.compare(at, 4, "phi3") == 0) name.insert(at + 3, " ");
    if (lower.compare(at, 5, "phi-3") == 0) name[at + 3] = ' ';
  }
  return name;
}

void set_sampling_defaults(Metadata& metadata, const Json& generation) {
  if (const auto top_k = generation["top_k"].get<std::int32_t>()) {
    metadata.set("general.sampling.top_k", *top_k);
  }
  for (const auto& [field, key] :
       {std::pair("top_p", "top_p"), std::pair("min_p", "min_p"), std::pair("temperature", "temp"),
        std::pair("repetition_penalty", "penalty_repeat")}) {
    const auto value = generation[field].get<float>();
    if (value && std::isfinite(*value))
      metadata.set(fmt::format("general.sampling.{}", key), *value);
  }
}

}  // namespace

void add_general_keys(Metadata& metadata, Folder& folder, const Json& config,
                      std::uint64_t parameters, std::vector<std::string>& warnings) {
  Metadata card;
  try {
    card = read_card_keys(folder);
  } catch (const Error& error) {
    warnings.push_back(
        fmt::format("{}; the licence and the rest of the card are left out", error.what()));
  }
  const std::string id = model_id_of(folder, config);
  const std::size_t slash = id.find('/');
  const auto own_name = card.get<std::string>("general.name");
  const std::string name = own_name.value_or(id.substr(slash + 1));
  card.erase("general.name");

  metadata.set("general.type", "model");
  metadata.set("general.name", name_that_fits_tokenizer(own_name.value_or(hyphens_as_spaces(name)),
                                                        metadata, folder));
  if (slash != id.npos) metadata.set("general.organization", id.substr(0, slash));
  set_name_parts(metadata, name, parameters);
  for (const auto& [key, value] : card) metadata.set(key, value);
  set_sampling_defaults(metadata, folder.json("generation_config.json"));
}

}  // namespace quantmill
