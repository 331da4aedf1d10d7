#include "convert/tokenizer/merges.h"

#include <fmt/core.h>

#include <algorithm>
#include <queue>
#include <tuple>

namespace quantmill {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

/// Ranks a pair by its place in the list that `merges` indexes.
MergeRank rank_in(const TextIndex& merges) {
  return [&merges, merge = std::string()](std::string_view pair, std::size_t left_bytes) mutable {
    merge.assign(pair).insert(left_bytes, 1, ' ');
    return merges.find(merge);
  };
}

/// "ab" for "a b".
std::string result_of_merge(std::string_view merge) {
  return std::string(merge).erase(merge.find(' '), 1);
}

}  // namespace

std::vector<std::string_view> merged_pieces(std::string_view text, const MergeRank& rank) {
  // By the byte at which a piece starts: where it ends, which is 0 once it is joined to the one
  // before it, and where that one starts.
  struct Links {
    std::size_t end = 0;
    std::size_t before = 0;
  };
  std::vector<Links> pieces(text.size() + 1);
  using Pair = std::tuple<std::uint32_t, std::size_t, std::size_t>;  // Rank, start and end.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  const auto offer = [&](std::size_t start) {
    const std::size_t middle = pieces[start].end;
    if (middle == text.size()) return;
    const std::size_t end = pieces[middle].end;
    if (const auto found = rank(text.substr(start, end - start), middle - start)) {
      pairs.emplace(*found, start, end);
    }
  };

  for (std::size_t start = 0, end = 1; end <= text.size(); ++end) {
    if (end < text.size() && !starts_character(text[end])) continue;
    pieces[start].end = end;
    pieces[end].before = start;
    if (start > 0) offer(pieces[start].before);
    start = end;
  }
  while (!pairs.empty()) {
    const auto [ignored, start, end] = pairs.top();
    pairs.pop();
    const std::size_t middle = pieces[start].end;
    if (middle == 0 || pieces[middle].end != end) continue;
    pieces[middle].end = 0;
    pieces[start].end = end;
    pieces[end].before = start;
    if (start > 0) offer(pieces[start].before);
    offer(start);
  }

  std::vector<std::string_view> result;
  for (std::size_t start = 0; start < text.size(); start = pieces[start].end) {
    result.push_back(text.substr(start, pieces[start].end - start));
  }
  return result;
}

bool append_merge(Vocabulary& vocabulary, const TextIndex& tokens, std::string_view merge) {
  const auto spaces = std::count(merge.begin(), merge.end(), ' ');
  // Spaces are replaced before anything is merged, so such a merge never applies.
  if (spaces > 1) return true;
  if (spaces == 0 || merge.starts_with(' ') || merge.ends_with(' ') ||
      !tokens.find(result_of_merge(merge))) {
    return false;
  }
  vocabulary.merges.emplace_back(merge);
  return true;
}

std::optional<std::string_view> unmergeable_token(const Vocabulary& vocabulary) {
  const TextIndex merges(vocabulary.merges);
  const MergeRank rank = rank_in(merges);
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    const std::string& token = vocabulary.tokens[id];
    if (vocabulary.types[id] == TokenType::kNormal && merged_pieces(token, rank).size() > 1) {
      return token;
    }
  }
  return std::nullopt;
}

void score_by_merges(Vocabulary& vocabulary, const TokenizerFiles& files) {
  const TextIndex tokens(vocabulary.tokens);
  std::vector<bool> is_result(vocabulary.size());
  for (std::size_t rank = 0; rank < vocabulary.merges.size(); ++rank) {
    const auto id = tokens.find(result_of_merge(vocabulary.merges[rank]));
    if (!id || is_result[*id]) continue;
    is_result[*id] = true;
    vocabulary.scores[*id] = -static_cast<float>(rank);
  }

  // llama.cpp joins any two neighbours that spell a token, whether or not they are a merge.
  std::optional<TextIndex> merges;
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    const std::string& token = vocabulary.tokens[id];
    if (is_result[id] || vocabulary.types[id] != TokenType::kNormal) continue;
    vocabulary.scores[id] = -static_cast<float>(vocabulary.merges.size());
    if (std::count_if(token.begin(), token.end(), starts_character) < 2) continue;
    if (!merges) merges.emplace(vocabulary.merges);
    if (merged_pieces(token, rank_in(*merges)).size() == 2) {
      throw files.folder.error(
          ErrorCode::kUnsupported, vocabulary.file,
          fmt::format("no merge makes the token \"{:.100}\", but llama.cpp would use it", token));
    }
  }
}

}  // namespace quantmill
