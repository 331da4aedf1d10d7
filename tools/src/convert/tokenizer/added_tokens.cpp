// The tokens that are cut out of a text before the rest is split.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "convert/tokenizer/stages.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

struct AddedToken {
  std::string text;
  bool special = false;
  bool strips_right = false;
};

/// By id. Where the files disagree, the newer format counts.
std::map<std::uint32_t, AddedToken> list_added_tokens(Folder& folder, const Json& tokenizer,
                                                      const Json& settings) {
  std::map<std::uint32_t, AddedToken> added;
  const auto add = [&](std::uint32_t id, const Json& entry) {
    AddedToken token{entry["content"].as<std::string>(),
                     entry["special"].value_or(false) || entry["control"].value_or(false),
                     entry["rstrip"].value_or(false)};
    token.special |= added[id].text == token.text && added[id].special;
    added[id] = std::move(token);
  };
  const Json by_id = settings["added_tokens_decoder"];
  if (!by_id) {
    folder.json("added_tokens.json").for_each_member([&](std::string_view text, const Json& id) {
      added[id.as<std::uint32_t>()].text = text;
    });
  }
  by_id.for_each_member([&](std::string_view key, const Json& entry) {
    const auto id = to_number<std::uint32_t>(key);
    if (!id) throw entry.error(ErrorCode::kMalformed, "must have an id as its key");
    add(*id, entry);
  });
  tokenizer["added_tokens"].for_each_item(
      [&](const Json& entry) { add(entry["id"].as<std::uint32_t>(), entry); });
  return added;
}

/// Many models leave tokens unmarked that are plainly not text.
bool looks_like_control_token(std::string_view text) {
  const auto enclosed = [&](std::string_view start, std::string_view end) {
    return text.starts_with(start) && text.ends_with(end);
  };
  return enclosed("<|", "|>") || enclosed("<｜", "｜>") || enclosed("<unused", ">") ||
         text == "<pad>" || text == "<mask>" || text == "<2mass>" || text == "[@BOS@]";
}

/// llama.cpp hides control tokens in a reply, but its parser of Gemma 4's replies must see these.
constexpr std::array<std::string_view, 7> kGemma4Markup{
    "<|channel>",       "<channel|>",       "<|tool_call>", "<tool_call|>",
    "<|tool_response>", "<tool_response|>", "<|\"|>"};

}  // namespace

void put_added_tokens(Vocabulary& vocabulary, const TokenizerFiles& files) {
  constexpr float kAddedScore = -1000;
  std::vector<std::string> without_row;
  for (const auto& [id, token] : list_added_tokens(files.folder, files.tokenizer, files.settings)) {
    if (id >= vocabulary.size()) {
      without_row.push_back(token.text);
      continue;
    }
    const TokenType before = vocabulary.types[id];
    const bool same = vocabulary.tokens[id] == token.text;
    if (same && (before == TokenType::kUnknown || before == TokenType::kControl)) continue;
    const bool markup =
        files.context.architecture == "gemma4" && std::ranges::count(kGemma4Markup, token.text) > 0;
    const bool control = !markup && (token.special || looks_like_control_token(token.text));
    vocabulary.put(id, token.text, control ? TokenType::kControl : TokenType::kUserDefined,
                   kAddedScore);
  }
  if (!without_row.empty()) {
    files.warnings.push_back(fmt::format(
        "the embedding has no row for the added token \"{:.100}\"{}, so it is left out",
        without_row[0],
        without_row.size() > 1 ? fmt::format(" (nor for {} more)", without_row.size() - 1) : ""));
  }
}

bool strips_after_added_tokens(Folder& folder) {
  const auto added = list_added_tokens(folder, folder.json("tokenizer.json"),
                                       folder.json("tokenizer_config.json"));
  return std::ranges::any_of(added, [](const auto& entry) {
    return entry.second.strips_right && entry.second.text != "</s>";
  });
}

}  // namespace quantmill
