#include "convert/tokenizer/tokenizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "convert/tokenizer/merges.h"
#include "convert/tokenizer/stages.h"

namespace quantmill {
namespace {

bool tokenizes_by_score(TokenizerKind kind) {
  return kind == TokenizerKind::kScoredBpe || kind == TokenizerKind::kUnigram;
}

Vocabulary read_any_vocabulary(const TokenizerFiles& files) {
  for (const auto read : {read_tokenizer_json, read_tiktoken, read_sentencepiece,
                          read_vocab_and_merges, read_vocab_txt}) {
    if (auto vocabulary = read(files)) return std::move(*vocabulary);
  }
  throw files.folder.error(ErrorCode::kNotFound, "",
                           "there is no tokenizer: copy tokenizer.json and tokenizer_config.json "
                           "from the base model");
}

/// llama.cpp looks for these tokens in the text as it is, before it marks the spaces.
void unmark_spaces_of_added_tokens(Vocabulary& vocabulary) {
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.types[id] != TokenType::kUserDefined) continue;
    boost::replace_all(vocabulary.tokens[id], kSpaceMark, " ");
  }
}

/// Gives each id a text of its own, since llama.cpp aborts otherwise.
void make_tokens_distinct(Vocabulary& vocabulary, const TokenizerFiles& files) {
  constexpr float kPaddingScore = -10000;
  const auto refuse = [&](ErrorCode code, std::string_view cause) {
    throw files.folder.error(code, vocabulary.file, cause);
  };
  std::vector<std::pair<std::size_t, std::string>> padding;
  const TextIndex index(vocabulary.tokens);
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    const std::string& token = vocabulary.tokens[id];
    if (token.find('\0') != token.npos) {
      refuse(ErrorCode::kUnsupported, fmt::format("llama.cpp cannot read the NUL in token {}", id));
    }
    const auto last = index.find(token);
    if (last == id) continue;
    // A list may repeat a word. The tokenizer then gives only its last id.
    if (last && vocabulary.kind != TokenizerKind::kWordPiece &&
        vocabulary.kind != TokenizerKind::kUnigram) {
      refuse(ErrorCode::kMalformed,
             fmt::format("the token \"{:.100}\" has two ids, {} and {}", token, id, *last));
    }
    std::string name = fmt::format("[PAD{}]", id);
    while (index.find(name)) name += '_';
    padding.emplace_back(id, std::move(name));
  }
  if (padding.size() == vocabulary.size()) refuse(ErrorCode::kMalformed, "there are no tokens");
  if (vocabulary.kind == TokenizerKind::kScoredBpe) {
    // llama.cpp aborts on a character that it cannot spell. No text has bytes from 0xF5 on.
    for (int byte = 0; byte < 0xF5; ++byte) {
      const std::string name = fmt::format("<0x{:02X}>", byte);
      if (byte == 0xC0 || byte == 0xC1 || index.find(name) ||
          index.find(std::string(1, static_cast<char>(byte))))
        continue;
      refuse(ErrorCode::kUnsupported, fmt::format("llama.cpp needs the byte token {}", name));
    }
  }
  for (const auto& [id, name] : padding)
    vocabulary.put(id, name, TokenType::kUnused, kPaddingScore);
}

void write_vocabulary(Metadata& metadata, const Vocabulary& vocabulary, std::string_view pre) {
  constexpr std::array kModels{"gpt2", "llama", "gemma4", "bert", "t5"};  // By TokenizerKind.
  metadata.set("tokenizer.ggml.model", kModels.at(static_cast<std::size_t>(vocabulary.kind)));
  metadata.set("tokenizer.ggml.pre", pre);
  metadata.set("tokenizer.ggml.tokens", Value::array(vocabulary.tokens));
  if (tokenizes_by_score(vocabulary.kind))
    metadata.set("tokenizer.ggml.scores", Value::array(vocabulary.scores));
  std::vector<std::int32_t> types(vocabulary.size());
  std::ranges::transform(vocabulary.types, types.begin(),
                         [](TokenType type) { return static_cast<std::int32_t>(type); });
  metadata.set("tokenizer.ggml.token_type", Value::array(types));
  if (vocabulary.kind == TokenizerKind::kByteLevel || vocabulary.kind == TokenizerKind::kGemma4) {
    metadata.set("tokenizer.ggml.merges", Value::array(vocabulary.merges));
  }
}

}  // namespace

void add_tokenizer(Metadata& metadata, Folder& folder, const TokenizerContext& context,
                   std::vector<std::string>& warnings) {
  if (context.rows > kMostTokens) {
    throw folder.error(
        ErrorCode::kLimit, "",
        fmt::format("a vocabulary may have {} tokens at most, but the embedding has {} rows",
                    kMostTokens, context.rows));
  }
  const TokenizerFiles files{folder,
                             context,
                             warnings,
                             folder.json("tokenizer.json"),
                             folder.json("tokenizer_config.json"),
                             folder.json("special_tokens_map.json"),
                             folder.json("generation_config.json")};
  Vocabulary vocabulary = read_any_vocabulary(files);
  put_added_tokens(vocabulary, files);
  Metadata usage;
  set_chat_templates(usage, files);
  set_special_ids(usage, vocabulary, files);

  const TokenizerKind kind = vocabulary.kind;
  const std::string pre =
      kind == TokenizerKind::kByteLevel ? choose_pre_tokenizer(vocabulary, files) : "default";
  if (kind == TokenizerKind::kScoredBpe && files.tokenizer &&
      !take_sentencepiece_scores(vocabulary, files)) {
    score_by_merges(vocabulary, files);
  }
  if (kind == TokenizerKind::kWordPiece) mark_word_starts(vocabulary, files);
  if (tokenizes_by_score(kind)) unmark_spaces_of_added_tokens(vocabulary);
  make_tokens_distinct(vocabulary, files);

  write_vocabulary(metadata, vocabulary, pre);
  // Some names of `pre` would otherwise drop the space before punctuation in decoded text.
  const Json clean = files.settings["clean_up_tokenization_spaces"];
  if (clean || kind == TokenizerKind::kByteLevel)
    metadata.set("tokenizer.ggml.clean_spaces", clean.value_or(false));
  if (context.architecture == "bert") {
    metadata.set("tokenizer.ggml.token_type_count",
                 files.config("type_vocab_size").value_or<std::uint32_t>(2));
  }
  for (const Metadata* part : {&vocabulary.keys, &usage}) {
    for (const auto& [key, value] : *part) metadata.set(key, value);
  }
}

}  // namespace quantmill
