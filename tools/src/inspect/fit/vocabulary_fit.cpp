#include <fmt/core.h>

#include <bit>
#include <functional>
#include <vector>

#include "inspect/fit/fit.h"
#include "model/keys.h"
#include "text/known_values.h"
#include "text/word_list.h"

namespace quantmill {
namespace {

/// Null where there is none, or where llama.cpp does not read it.
const Value* token_list_of(const Metadata& metadata) {
  const Value* kind = metadata.find("tokenizer.ggml.model");
  const Value* tokens = metadata.find("tokenizer.ggml.tokens");
  if (kind == nullptr || *kind == Value("none") || *kind == Value("no_vocab")) return nullptr;
  return tokens != nullptr && tokens->type_name() == "string[]" ? tokens : nullptr;
}

/// llama.cpp passes over an id that is too large, and takes a default or none.
void check_special_ids(const Metadata& metadata, std::uint64_t tokens, Verification& result) {
  // Without these a prompt starts wrongly, or a reply does not end. The others seldom matter.
  constexpr std::string_view kVital = "bos eos eot eom";
  for (const std::string_view name : words_of(kSpecialTokenNames)) {
    const std::string key = fmt::format("tokenizer.ggml.{}_token_id", name);
    const Value* value = metadata.find(key);
    if (value == nullptr || value->type() != ValueType::kU32) continue;
    const auto id = value->as<std::uint32_t>();
    if (id < tokens) continue;
    // Some converters write -1 for a token that the model does not have.
    const bool is_vital = has_word(kVital, name) && id != UINT32_MAX;
    (is_vital ? result.errors : result.warnings)
        .push_back(
            fmt::format("{} is {}, but the vocabulary has {} tokens, so llama.cpp ignores it", key,
                        id, tokens));
  }
}

void check_template(const Metadata& metadata, Verification& result) {
  const Value* text = metadata.find("tokenizer.chat_template");
  if (text == nullptr || text->type() != ValueType::kString ||
      !is_path_for_template(text->as<std::string_view>())) {
    return;
  }
  result.errors.push_back(
      fmt::format("tokenizer.chat_template is only a file's name: {}", text->to_string()));
}

void check_token_texts(const Value& tokens, Verification& result) {
  // A map with a node for each token would take as long as reading a small model.
  constexpr std::size_t kFree = SIZE_MAX;
  std::vector<std::size_t> ids(std::bit_ceil(2 * tokens.size()), kFree);
  // llama.cpp reads a token up to its first NUL, and gives each empty one a name.
  const auto text_of = [&](std::size_t id) {
    const std::string_view whole = tokens.string_at(id);
    return whole.substr(0, whole.find('\0'));
  };
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    const std::string_view text = text_of(id);
    if (text.empty()) continue;
    std::size_t slot = std::hash<std::string_view>{}(text) & (ids.size() - 1);
    while (ids[slot] != kFree && text_of(ids[slot]) != text) slot = (slot + 1) & (ids.size() - 1);
    if (ids[slot] != kFree) {
      return result.errors.push_back(
          fmt::format("tokens {} and {} are both {}, on which llama.cpp aborts", ids[slot], id,
                      Value(text).to_string()));
    }
    ids[slot] = id;
  }
}

}  // namespace

std::optional<std::uint64_t> vocabulary_size(const Metadata& metadata) {
  if (const Value* tokens = token_list_of(metadata)) return tokens->size();
  return own_count(metadata, "vocab_size");
}

void check_vocabulary_fit(const Metadata& metadata, Verification& result) {
  check_template(metadata, result);
  const Value* tokens = token_list_of(metadata);
  if (tokens == nullptr) return;
  check_special_ids(metadata, tokens->size(), result);
  check_token_texts(*tokens, result);
  for (const std::string_view key : {"tokenizer.ggml.scores", "tokenizer.ggml.token_type"}) {
    const Value* list = metadata.find(key);
    if (list == nullptr || list->type() != ValueType::kArray || list->size() >= tokens->size())
      continue;
    result.errors.push_back(fmt::format("{} has {} items, but the vocabulary has {} tokens", key,
                                        list->size(), tokens->size()));
  }
}

}  // namespace quantmill
