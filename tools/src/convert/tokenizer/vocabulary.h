// A tokenizer on its way from a folder's files to GGUF.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "convert/tokenizer/tokenizer.h"

namespace quantmill {

/// The largest vocabulary in use has an eighth of that.
inline constexpr std::size_t kMostTokens = 1 << 21;

/// How SentencePiece writes a space.
inline constexpr std::string_view kSpaceMark = "▁";

/// By the numbers that GGUF and SentencePiece share.
enum class TokenType : std::uint8_t {
  kNormal = 1,
  kUnknown = 2,
  kControl = 3,
  kUserDefined = 4,
  kUnused = 5,
  kByte = 6,
};

/// The algorithms that llama.cpp has.
enum class TokenizerKind : std::uint8_t {
  kByteLevel,  ///< BPE over bytes, by merges.
  kScoredBpe,  ///< BPE over characters, by the scores of the results.
  kGemma4,     ///< BPE over characters, by merges.
  kWordPiece,
  kUnigram,
};

/// The files that describe a tokenizer, and what the caller knows. Absent files are absent JSON.
struct TokenizerFiles {
  Folder& folder;
  const TokenizerContext& context;
  std::vector<std::string>& warnings;
  Json tokenizer;    ///< tokenizer.json
  Json settings;     ///< tokenizer_config.json
  Json special_map;  ///< special_tokens_map.json
  Json generation;   ///< generation_config.json

  /// A field of config.json or of its text_config.
  Json config(std::string_view key) const;
  /// The tokenizer's class, or else the model's type, in lower case and without "_" and "-".
  /// Transformers knows by it what the older files leave out.
  std::string class_name() const;
};

struct Vocabulary {
  /// All `rows` ids start without a token.
  Vocabulary(TokenizerKind tokenizer_kind, std::string_view file_name, std::size_t rows);

  /// Throws kMalformed if the embedding has no such row.
  void put(std::uint64_t id, std::string_view text, TokenType type = TokenType::kNormal,
           float score = 0);
  std::size_t size() const noexcept { return tokens.size(); }

  TokenizerKind kind;
  std::string file;                 ///< The name of the file that it came from.
  std::vector<std::string> tokens;  ///< Empty where an id has none.
  std::vector<TokenType> types;
  std::vector<float> scores;
  std::vector<std::string> merges;  ///< Each is "left right", and the first is tried first.
  bool ignores_merges = false;      ///< Whether a word that is a token is taken as it is.
  Metadata keys;                    ///< Those that only this kind has.
};

/// Finds strings in a list, which must stay as it is meanwhile. Of equal ones the last counts.
class TextIndex {
 public:
  explicit TextIndex(const std::vector<std::string>& texts);
  std::optional<std::uint32_t> find(std::string_view text) const;

 private:
  std::unordered_map<std::string_view, std::uint32_t> places_;
};

/// Calls `visit(line, number)` for each line of a text with LF line ends. The first has number 1.
template <class Visit>
void for_each_numbered_line(std::string_view text, const Visit& visit) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    visit(line, number);
    text.remove_prefix(line.size() < text.size() ? line.size() + 1 : line.size());
  }
}

inline bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_ascii_alphanumeric(char c) {
  return is_ascii_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// Empty unless `text` is base64.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace quantmill
