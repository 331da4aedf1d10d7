// WordPiece, BERT's tokenizer.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "convert/tokenizer/stages.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

constexpr std::string_view kLowercaseKey = "tokenizer.ggml.normalizer.lowercase";

/// Whether BERT would cut it into several words, as far as ASCII goes.
bool has_word_break(std::string_view token) {
  return std::ranges::any_of(token,
                             [](char c) { return (c & 0x80) == 0 && !is_ascii_alphanumeric(c); });
}

}  // namespace

void set_word_piece_keys(Vocabulary& vocabulary, const TokenizerFiles& files,
                         const Json& normalizer) {
  const Json& settings = files.settings;
  for (const Json& step :
       {normalizer["clean_text"], settings["do_basic_tokenize"],
        settings["tokenize_chinese_chars"].or_else(normalizer["handle_chinese_chars"])}) {
    if (!step.value_or(true)) throw unsupported_setting(step);
  }
  const bool lowercase = settings["do_lower_case"].or_else(normalizer["lowercase"]).value_or(true);
  const bool strip_accents =
      settings["strip_accents"].or_else(normalizer["strip_accents"]).value_or(lowercase);
  vocabulary.keys.set(kLowercaseKey, lowercase);
  vocabulary.keys.set("tokenizer.ggml.normalizer.strip_accents", strip_accents);
  if (!lowercase || !strip_accents) {
    files.warnings.emplace_back(
        "the tokenizer keeps capitals or accents, so run the model in a current llama.cpp: "
        "b9222 drops both");
  }
}

std::optional<Vocabulary> read_vocab_txt(const TokenizerFiles& files) {
  const auto text = files.folder.text("vocab.txt");
  if (!text) return std::nullopt;
  // Other classes, such as BertJapaneseTokenizer, find words in ways of their own.
  const Json name = files.settings["tokenizer_class"];
  const std::string known = files.class_name();
  if (name && std::ranges::none_of(
                  std::array{"berttok", "distilberttok", "electratok", "mpnettok", "mobileberttok"},
                  [&](const char* start) { return known.starts_with(start); })) {
    throw unsupported_setting(name, " from vocab.txt alone");
  }
  Vocabulary vocabulary(TokenizerKind::kWordPiece, "vocab.txt", files.context.rows);
  const std::string_view lines =
      std::string_view(*text).substr(0, text->find_last_not_of(kSpaces) + 1);
  for_each_numbered_line(lines, [&](std::string_view line, std::size_t number) {
    vocabulary.put(number - 1, line.substr(0, line.find_last_not_of(kSpaces) + 1));
  });
  set_word_piece_keys(vocabulary, files, Json());
  return vocabulary;
}

void mark_word_starts(Vocabulary& vocabulary, const TokenizerFiles& files) {
  const bool lowercase = vocabulary.keys.at(kLowercaseKey).as<bool>();
  std::vector<std::string> marked = vocabulary.tokens;
  const TextIndex plain(vocabulary.tokens);
  std::size_t words = 0;
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    std::string& token = marked[id];
    // llama.cpp finds an added token only in the case in which it is written, and could not tell
    // it from the same letters inside a word. As a word it has neither fault.
    if (vocabulary.types[id] == TokenType::kUserDefined &&
        ((lowercase && !has_word_break(token)) || plain.find("##" + token))) {
      vocabulary.types[id] = TokenType::kNormal;
      if (lowercase) token = lower_case(token);
      ++words;
    }
    if (vocabulary.types[id] != TokenType::kNormal || token.empty()) continue;
    if (token.starts_with("##") && token.size() > 2) {
      token.erase(0, 2);
    } else {
      token.insert(0, kSpaceMark);
    }
  }
  vocabulary.tokens = std::move(marked);
  if (words > 0) {
    files.warnings.push_back(
        fmt::format("llama.cpp finds {} of the added tokens only at the start of a word", words));
  }
}

}  // namespace quantmill
