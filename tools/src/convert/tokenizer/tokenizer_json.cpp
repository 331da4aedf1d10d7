// tokenizer.json, the file of the `tokenizers` library. Its version 2 has moved ByteLevel into the
// model and Metaspace into a stage of its own, the piece_normalizer.
#include <fmt/core.h>

#include <algorithm>

#include "convert/tokenizer/merges.h"
#include "convert/tokenizer/stages.h"

namespace quantmill {
namespace {

constexpr std::string_view kTokenizerJson = "tokenizer.json";

/// What the normalizer and the pre-tokenizer of a SentencePiece-like tokenizer do.
struct SpaceRules {
  bool marks = false;   ///< Spaces become kSpaceMark.
  bool prefix = false;  ///< One is put before the text.
  bool merges = false;  ///< A run of them counts as one.
  Json splitter;        ///< The step that starts a word at each, if any.
  std::string character_map;
};

/// Only for Unigram does llama.cpp do more than mark spaces and put one in front.
SpaceRules read_space_rules(const Json& tokenizer, bool unigram) {
  SpaceRules rules;
  Json strip;
  for (const Json& step : steps_of(tokenizer["normalizer"])) {
    const Json type = step["type"];
    const Json content = step["content"];
    if (type.is("Prepend") && step["prepend"].is(kSpaceMark)) {
      rules.prefix = true;
    } else if (type.is("Replace") && step["pattern"]["String"].is(" ") && content.is(kSpaceMark)) {
      rules.marks = true;
    } else if (unigram && type.is("Replace") && regex_of(step).is(" {2,}") &&
               (content.is(" ") || content.is(kSpaceMark))) {
      rules.merges = true;
    } else if (unigram && type.is("Strip")) {
      strip = step;
    } else if (unigram && type.is("Precompiled") && rules.character_map.empty()) {
      const Json map = step["precompiled_charsmap"];
      auto bytes = decode_base64(map.value_or<std::string_view>(""));
      if (!bytes) throw map.error(ErrorCode::kMalformed, "must be base64");
      rules.character_map = std::move(*bytes);
    } else {
      throw unsupported_setting(step);
    }
  }
  if (const Json step = tokenizer["piece_normalizer"]) {
    rules.marks = true;
    rules.prefix |= !step["prepend"].is("never");
    const bool any_space = step["whitespace_match"].is("any_unicode");
    rules.merges |= any_space;
    if (!step["type"].is("Metaspace") || !step["replacement"].is(kSpaceMark) ||
        (any_space && rules.character_map.empty())) {
      throw unsupported_setting(step);
    }
  }
  for (const Json& step : steps_of(tokenizer["pre_tokenizer"])) {
    const Json type = step["type"];
    if (type.is("Metaspace") && step["replacement"].is(kSpaceMark)) {
      rules.marks = true;
      rules.prefix |=
          !step["prepend_scheme"].is("never") && step["add_prefix_space"].value_or(true);
      if (step["split"].value_or(true)) rules.splitter = step;
    } else if (type.is("Split") && step["pattern"]["String"].is(kSpaceMark) &&
               step["behavior"].is("MergedWithNext") && !step["invert"].value_or(false)) {
      rules.splitter = step;
    } else if (type.is("WhitespaceSplit") && !rules.character_map.empty()) {
      rules.merges = true;  // The map has turned tabs and line ends into spaces.
    } else if (!(type.is("Split") && step["pattern"]["String"].is(" ") && rules.marks)) {
      throw unsupported_setting(step);  // Gemma splits at spaces when none is left.
    }
  }
  if (strip && !rules.merges) throw unsupported_setting(strip);
  if (!rules.marks) {
    throw tokenizer["pre_tokenizer"].error(
        ErrorCode::kUnsupported, "has no ByteLevel or Metaspace step, and llama.cpp needs one");
  }
  return rules;
}

Vocabulary read_token_ids(TokenizerKind kind, const TokenizerFiles& files) {
  Vocabulary vocabulary(kind, kTokenizerJson, files.context.rows);
  put_token_ids(vocabulary, files.tokenizer["model"]["vocab"]);
  return vocabulary;
}

Vocabulary read_json_merges(TokenizerKind kind, const TokenizerFiles& files) {
  const Json model = files.tokenizer["model"];
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[affix] && !model[affix].is("")) throw unsupported_setting(model[affix]);
  }
  Vocabulary vocabulary = read_token_ids(kind, files);
  vocabulary.ignores_merges = model["ignore_merges"].value_or(false);
  const TextIndex tokens(vocabulary.tokens);
  vocabulary.merges.reserve(model["merges"].size());
  std::string text;
  model["merges"].for_each_item([&](const Json& merge) {
    text.clear();
    if (merge.is_string()) {
      text = merge.as<std::string_view>();
    } else if (merge.size() == 2) {
      merge.for_each_item(
          [&](const Json& half) { text.append(half.as<std::string_view>()) += ' '; });
      text.pop_back();
    }
    if (!append_merge(vocabulary, tokens, text)) {
      throw merge.error(
          ErrorCode::kMalformed,
          fmt::format("is {}, which is not two halves of a token", merge.to_string()));
    }
  });
  return vocabulary;
}

Vocabulary read_json_character_bpe(const TokenizerFiles& files) {
  const Json model = files.tokenizer["model"];
  const SpaceRules rules = read_space_rules(files.tokenizer, /*unigram=*/false);
  if (!model["byte_fallback"].value_or(false)) {
    throw model["byte_fallback"].error(ErrorCode::kUnsupported,
                                       "is off, and llama.cpp has no such BPE without ByteLevel");
  }
  Vocabulary vocabulary = read_json_merges(TokenizerKind::kScoredBpe, files);
  // llama.cpp's variant for Gemma 4 follows the merges themselves, but it has no space prefix, and
  // keeps line ends apart from other text.
  const auto joins_line_end = [](const std::string& merge) {
    return merge.find('\n') != merge.npos && merge.find_first_not_of("\n ") != merge.npos;
  };
  const bool gemma4 = files.context.architecture == "gemma4" && !rules.prefix &&
                      std::ranges::none_of(vocabulary.merges, joins_line_end);
  if (gemma4) vocabulary.kind = TokenizerKind::kGemma4;
  if (vocabulary.ignores_merges) throw unsupported_setting(model["ignore_merges"]);
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    const std::string& token = vocabulary.tokens[id];
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>')) {
      vocabulary.types[id] = TokenType::kByte;
    } else if (!gemma4 && token.starts_with('<') && model["unk_token"].is(token)) {
      vocabulary.types[id] = TokenType::kUnknown;
    }
  }
  const auto joins_words = [](const std::string& merge) {
    return std::string_view(merge).substr(merge.find(' ') + 1).starts_with(kSpaceMark);
  };
  if (rules.splitter && std::ranges::any_of(vocabulary.merges, joins_words)) {
    throw unsupported_setting(rules.splitter);
  }
  vocabulary.keys.set("tokenizer.ggml.add_space_prefix", rules.prefix);
  return vocabulary;
}

Vocabulary read_json_word_piece(const TokenizerFiles& files) {
  const Json prefix = files.tokenizer["model"]["continuing_subword_prefix"];
  if (!prefix.is("##")) throw unsupported_setting(prefix);
  const auto only_step = [&](std::string_view stage, std::string_view type) {
    const std::vector<Json> steps = steps_of(files.tokenizer[stage]);
    if (steps.size() != 1 || !steps[0]["type"].is(type)) {
      throw unsupported_setting(files.tokenizer[stage]);
    }
    return steps[0];
  };
  only_step("pre_tokenizer", "BertPreTokenizer");
  if (const Json step = files.tokenizer["piece_normalizer"]) throw unsupported_setting(step);
  Vocabulary vocabulary = read_token_ids(TokenizerKind::kWordPiece, files);
  set_word_piece_keys(vocabulary, files, only_step("normalizer", "BertNormalizer"));
  return vocabulary;
}

Vocabulary read_json_unigram(const TokenizerFiles& files) {
  const Json model = files.tokenizer["model"];
  if (model["byte_fallback"].value_or(false)) throw unsupported_setting(model["byte_fallback"]);
  const SpaceRules rules = read_space_rules(files.tokenizer, /*unigram=*/true);
  Vocabulary vocabulary(TokenizerKind::kUnigram, kTokenizerJson, files.context.rows);
  const auto unknown = model["unk_id"].get<std::uint64_t>();
  std::uint64_t id = 0;
  model["vocab"].for_each_item([&](const Json& entry) {
    const std::vector<Json> pair = entry.items();
    if (pair.size() != 2) throw entry.error(ErrorCode::kMalformed, "must be a text and a score");
    vocabulary.put(id, pair[0].as<std::string_view>(),
                   id == unknown ? TokenType::kUnknown : TokenType::kNormal, pair[1].as<float>());
    ++id;
  });
  set_unigram_keys(vocabulary, files, rules.prefix, rules.merges, rules.character_map);
  return vocabulary;
}

}  // namespace

std::vector<Json> steps_of(const Json& stage) {
  if (!stage) return {};
  if (!stage["type"].is("Sequence")) return {stage};
  std::vector<Json> steps;
  const Json list =
      stage["normalizers"].or_else(stage["pretokenizers"]).or_else(stage["processors"]);
  list.for_each_item([&](const Json& item) {
    const std::vector<Json> inner = steps_of(item);
    steps.insert(steps.end(), inner.begin(), inner.end());
  });
  return steps;
}

Json regex_of(const Json& step) {
  const Json regex = step["pattern"]["Regex"];
  return regex.is_object() ? regex["pattern"] : regex;
}

Error unsupported_setting(const Json& field, std::string_view remedy) {
  return field.error(ErrorCode::kUnsupported, fmt::format("is {}, which llama.cpp cannot follow{}",
                                                          field.to_string(600), remedy));
}

void put_token_ids(Vocabulary& vocabulary, const Json& ids) {
  if (ids.size() == 0) throw ids.error(ErrorCode::kMalformed, "holds no tokens");
  ids.for_each_member([&](std::string_view text, const Json& number) {
    const auto id = number.as<std::uint32_t>();
    if (id < vocabulary.size() && !vocabulary.tokens[id].empty()) {
      throw number.error(ErrorCode::kMalformed, fmt::format("has the id {}, and so has \"{:.100}\"",
                                                            id, vocabulary.tokens[id]));
    }
    vocabulary.put(id, text);
  });
}

std::optional<Vocabulary> read_tokenizer_json(const TokenizerFiles& files) {
  if (!files.tokenizer) return std::nullopt;
  if (const Json version = files.tokenizer["version"];
      version && !version.is("1.0") && !version.is("2.0")) {
    throw version.error(ErrorCode::kUnsupported,
                        fmt::format("is {}, and quantmill knows 1.0 and 2.0", version.to_string()));
  }
  // Early files do not name the type.
  const Json model = files.tokenizer["model"];
  const auto type =
      model["type"].value_or<std::string_view>(model["merges"]             ? "BPE"
                                               : model["vocab"].is_array() ? "Unigram"
                                                                           : "WordPiece");
  if (!model) throw model.error(ErrorCode::kMalformed, "is missing");
  if (type == "WordPiece") return read_json_word_piece(files);
  if (type == "Unigram") return read_json_unigram(files);
  if (type != "BPE") throw unsupported_setting(model["type"]);
  if (model["byte_level"].value_or(false))
    return read_json_merges(TokenizerKind::kByteLevel, files);
  for (const char* stage : {"pre_tokenizer", "normalizer"}) {
    for (const Json& step : steps_of(files.tokenizer[stage])) {
      if (step["type"].is("ByteLevel")) return read_json_merges(TokenizerKind::kByteLevel, files);
    }
  }
  return read_json_character_bpe(files);
}

}  // namespace quantmill
