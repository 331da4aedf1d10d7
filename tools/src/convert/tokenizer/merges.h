// Byte-pair encoding: its merges, and what they make of a token's own text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/tokenizer/vocabulary.h"

namespace quantmill {

/// The rank of joining `pair`, which is two neighbours of which the first has `left_bytes`.
using MergeRank =
    std::function<std::optional<std::uint32_t>(std::string_view pair, std::size_t left_bytes)>;

/// Splits `text` into its characters and joins neighbours, the lowest rank and then the leftmost
/// first, for as long as `rank` allows.
std::vector<std::string_view> merged_pieces(std::string_view text, const MergeRank& rank);

/// Appends a merge, given as "left right". Returns false unless its result is one of `tokens`.
bool append_merge(Vocabulary& vocabulary, const TextIndex& tokens, std::string_view merge);

/// The first ordinary token that the merges do not make of its own text. Only for those does it
/// matter whether merges are ignored.
std::optional<std::string_view> unmergeable_token(const Vocabulary& vocabulary);

/// Gives each token the score that makes llama.cpp follow the merges. Throws kUnsupported if no
/// scores do.
void score_by_merges(Vocabulary& vocabulary, const TokenizerFiles& files);

}  // namespace quantmill
