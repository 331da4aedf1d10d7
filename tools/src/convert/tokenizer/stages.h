// The stages of add_tokenizer(), in their order. Each throws as it does.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/tokenizer/vocabulary.h"

namespace quantmill {

inline constexpr std::string_view kTiktokenFile = "tiktoken.model";
inline constexpr std::string_view kChatTemplateKey = "tokenizer.chat_template";

// Each reader gives the ordinary tokens, or nothing if the folder lacks its files.

std::optional<Vocabulary> read_tokenizer_json(const TokenizerFiles& files);
std::optional<Vocabulary> read_sentencepiece(const TokenizerFiles& files);
std::optional<Vocabulary> read_vocab_and_merges(const TokenizerFiles& files);
std::optional<Vocabulary> read_tiktoken(const TokenizerFiles& files);
std::optional<Vocabulary> read_vocab_txt(const TokenizerFiles& files);

/// Puts in the tokens that are cut out of a text before it is split, with their plain texts.
void put_added_tokens(Vocabulary& vocabulary, const TokenizerFiles& files);

/// Sets tokenizer.chat_template and its siblings.
void set_chat_templates(Metadata& metadata, const TokenizerFiles& files);

/// Sets the ids of bos, eos and the like, and which of them enclose a text. Where there is no
/// tokenizer.json to say so, this also makes them control tokens.
void set_special_ids(Metadata& metadata, Vocabulary& vocabulary, const TokenizerFiles& files);

/// For kByteLevel: llama.cpp's name for the way in which a text is cut into words.
std::string choose_pre_tokenizer(const Vocabulary& vocabulary, const TokenizerFiles& files);

/// For kScoredBpe from tokenizer.json: takes the scores of a SentencePiece file beside it, if that
/// has the same tokens. Returns whether it did.
bool take_sentencepiece_scores(Vocabulary& vocabulary, const TokenizerFiles& files);

/// For kWordPiece: marks the start of a word, as llama.cpp does, in place of its continuation.
void mark_word_starts(Vocabulary& vocabulary, const TokenizerFiles& files);

// What the readers share.

/// The steps of a normalizer, pre-tokenizer or post-processor, with each Sequence flattened.
std::vector<Json> steps_of(const Json& stage);
/// The expression of a Split or Replace step. Absent if its pattern is plain text.
Json regex_of(const Json& step);
/// Puts in the tokens of an object that maps texts to ids.
void put_token_ids(Vocabulary& vocabulary, const Json& ids);
/// The error for a field that llama.cpp cannot follow.
Error unsupported_setting(const Json& field, std::string_view remedy = {});
/// Sets the keys of a WordPiece vocabulary. tokenizer_config.json overrides the `normalizer`.
void set_word_piece_keys(Vocabulary& vocabulary, const TokenizerFiles& files,
                         const Json& normalizer);
/// Sets the keys of a Unigram vocabulary. The character map may be empty.
void set_unigram_keys(Vocabulary& vocabulary, const TokenizerFiles& files, bool space_prefix,
                      bool merges_spaces, std::string_view character_map);

}  // namespace quantmill
