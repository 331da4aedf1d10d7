// Byte-level BPE in the files that came before tokenizer.json: GPT-2's pair, and tiktoken's list.
#include <fmt/core.h>

#include <array>

#include "convert/tokenizer/merges.h"
#include "convert/tokenizer/stages.h"
#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

/// A printable character for each byte: its own if it has one, or else the next from U+0100 on.
std::string byte_mapped(std::string_view bytes) {
  static constexpr std::array<unsigned, 256> kCodePoints = [] {
    std::array<unsigned, 256> points{};
    for (unsigned byte = 0, next = 256; byte < 256; ++byte) {
      points[byte] = (byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : next++;
    }
    return points;
  }();
  std::string text;
  for (const char byte : bytes) {
    const unsigned point = kCodePoints[static_cast<unsigned char>(byte)];
    if (point >= 0x80) text += static_cast<char>(0xC0 | point >> 6);
    text += static_cast<char>(point >= 0x80 ? 0x80 | (point & 0x3F) : point);
  }
  return text;
}

}  // namespace

std::optional<Vocabulary> read_vocab_and_merges(const TokenizerFiles& files) {
  constexpr std::string_view kMerges = "merges.txt";
  const Json ids = files.folder.json("vocab.json");
  if (!ids) return std::nullopt;
  const auto merges = files.folder.text(kMerges);
  if (!merges)
    throw files.folder.error(ErrorCode::kNotFound, kMerges, "vocab.json needs this file");
  Vocabulary vocabulary(TokenizerKind::kByteLevel, "vocab.json", files.context.rows);
  put_token_ids(vocabulary, ids);
  const TextIndex tokens(vocabulary.tokens);
  for_each_numbered_line(*merges, [&](std::string_view line, std::size_t number) {
    const std::string_view merge = trimmed(line);
    if (merge.empty() || merge.starts_with("#version")) return;
    if (merge.find(' ') != merge.rfind(' ') || !append_merge(vocabulary, tokens, merge)) {
      if (number == 1 && merge.starts_with('#')) return;
      throw files.folder.error(
          ErrorCode::kMalformed, kMerges,
          fmt::format("line {} is \"{:.100}\", which is not two halves of a token", number, line));
    }
  });
  if (vocabulary.merges.empty())
    throw files.folder.error(ErrorCode::kMalformed, kMerges, "there are no merges");
  return vocabulary;
}

std::optional<Vocabulary> read_tiktoken(const TokenizerFiles& files) {
  const auto text = files.folder.text(kTiktokenFile);
  if (!text) return std::nullopt;
  Vocabulary vocabulary(TokenizerKind::kByteLevel, kTiktokenFile, files.context.rows);
  for_each_numbered_line(*text, [&](std::string_view line, std::size_t number) {
    line = trimmed(line);
    if (line.empty()) return;
    const std::string_view first = line.substr(0, line.find_first_of(kSpaces));
    const auto bytes = decode_base64(first);
    const auto rank = to_number<std::uint32_t>(trimmed(line.substr(first.size())));
    if (!bytes || !rank || (*rank < vocabulary.size() && !vocabulary.tokens[*rank].empty())) {
      throw files.folder.error(
          ErrorCode::kMalformed, kTiktokenFile,
          fmt::format("line {} is \"{:.100}\", not base64 and a new rank", number, line));
    }
    vocabulary.put(*rank, byte_mapped(*bytes));
  });

  // tiktoken joins any two neighbours that spell a token. Wherever it makes one, it has first done
  // what it does to that token's text alone, so the last step there is the only merge needed.
  const TextIndex ranks(vocabulary.tokens);
  std::size_t unmergeable = 0;
  for (const std::string& token : vocabulary.tokens) {
    const auto halves = merged_pieces(token, [&](std::string_view pair, std::size_t /*left*/) {
      return pair.size() < token.size() ? ranks.find(pair) : std::nullopt;
    });
    if (halves.size() == 2) vocabulary.merges.push_back(fmt::format("{} {}", halves[0], halves[1]));
    if (halves.size() > 2) ++unmergeable;
  }
  if (unmergeable > 0) {
    files.warnings.push_back(fmt::format(
        "{} tokens of {} arise only as whole words, which llama.cpp may spell in several tokens",
        unmergeable, kTiktokenFile));
  }
  return vocabulary;
}

}  // namespace quantmill
