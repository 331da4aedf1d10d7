// JSON Lines, in which each line is a conversation or a text.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "runner/tokenizer.h"

namespace quantmill {

/// Tells by the name, or else by how the text starts. Throws kWrongFormat for conversations in one
/// JSON document, which would otherwise pass for prose.
bool holds_records(const std::filesystem::path& path, std::string_view start);

/// A line's text, or its conversation in the model's template. Throws kMalformed, and kUnsupported
/// if there is no template that libllama knows.
std::string text_of_record(std::string_view line, const ModelTokenizer& tokenizer);

/// A line for each sequence, which read_sequences() reads back. A model may write a word in other
/// tokens than the tokenizer would, so the text is the same, but not always the tokens.
std::string records_of(std::span<const Tokens> sequences, const ModelTokenizer& tokenizer);

}  // namespace quantmill
