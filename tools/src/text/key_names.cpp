#include "quantmill/tools/text/key_names.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "quantmill/tools/text/choices.h"
#include "text/known_values.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// Keys that people add, many of which are a letter or two apart.
std::vector<std::string> common_keys(const Metadata& metadata) {
  std::vector<std::string> keys;
  const auto add = [&](const std::string& start, std::string_view names,
                       std::string_view end = {}) {
    for (const std::string_view name : words_of(names))
      keys.push_back(start + std::string(name).append(end));
  };
  add("general.",
      "name author version organization finetune basename description quantized_by size_label "
      "license license.name license.link url doi uuid repo_url source.url source.repo_url tags "
      "languages type file_type");
  add("general.sampling.", "temp top_k top_p min_p");
  add("tokenizer.", "chat_template chat_templates ggml.pre");
  add("tokenizer.ggml.", kSpecialTokenNames, "_token_id");
  add("tokenizer.ggml.add_", "bos_token eos_token sep_token space_prefix");
  const Value* architecture = metadata.find("general.architecture");
  if (architecture != nullptr && architecture->type() == ValueType::kString) {
    add(architecture->as<std::string>() + '.',
        "context_length pooling_type attention.causal attention.sliding_window rope.freq_base "
        "rope.scaling.type rope.scaling.factor rope.scaling.original_context_length");
  }
  return keys;
}

std::string without_digits(std::string_view key) {
  std::string rest(key);
  // An architecture's name may differ by a digit, and that is a mistake.
  const auto after_first_part = rest.begin() + std::ssize(key.substr(0, key.find('.')));
  rest.erase(
      std::remove_if(after_first_part, rest.end(), [](char c) { return c >= '0' && c <= '9'; }),
      rest.end());
  return rest;
}

/// By spelling, or else by leaving out the start or having the wrong one, as in context_length, or
/// llama.context_length in another architecture.
std::vector<std::string_view> nearest_keys(std::string_view key,
                                           std::span<const std::string_view> known) {
  // Transformers has these names for tokens.
  constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
      {"pad_token_id", "padding_token_id"},
      {"unk_token_id", "unknown_token_id"},
      {"sep_token_id", "seperator_token_id"}};
  const std::size_t last_part = key.rfind('.') + 1;
  for (const auto& [theirs, ours] : kOtherNames) {
    if (key.substr(last_part) == theirs) return nearest_keys(ours, known);
  }
  std::vector<std::string_view> nearest = nearest_words(key, known);
  const auto take_those = [&](const auto& fits) {
    if (nearest.empty()) std::ranges::copy_if(known, std::back_inserter(nearest), fits);
  };
  const std::string dotted = '.' + std::string(key);
  take_those([&](std::string_view other) { return other.ends_with(dotted); });
  // A last part of one word, such as "name", says too little.
  const std::string_view last = std::string_view(dotted).substr(dotted.rfind('.'));
  take_those([&](std::string_view other) {
    return last.find('_') != std::string_view::npos && other.ends_with(last);
  });
  return nearest;
}

std::vector<std::string_view> keys_in(const Metadata& metadata) {
  std::vector<std::string_view> keys;
  for (const Metadata::Entry& entry : metadata) keys.emplace_back(entry.key);
  return keys;
}

}  // namespace

std::vector<std::string> keys_near(std::string_view key, const Metadata& metadata) {
  const std::vector<std::string> common = common_keys(metadata);
  std::vector<std::string_view> known = keys_in(metadata);
  if (std::ranges::count(common, key) > 0 ||
      std::ranges::count(known, without_digits(key), without_digits) > 0) {
    return {};
  }
  std::ranges::copy_if(common, std::back_inserter(known),
                       [&](const std::string& other) { return !metadata.contains(other); });
  const std::vector<std::string_view> nearest = nearest_keys(key, known);
  return {nearest.begin(), nearest.end()};
}

Error unknown_key(std::string_view key, const Metadata& metadata) {
  const std::vector<std::string_view> keys = keys_in(metadata);
  return {ErrorCode::kNotFound, unknown_word("key", key, keys, nearest_keys(key, keys)).what()};
}

}  // namespace quantmill
