// From a folder's tokenizer files to the keys under "tokenizer.".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/folder/folder.h"
#include "convert/folder/json.h"
#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// What a tokenizer's keys depend on besides its own files.
struct TokenizerContext {
  std::string architecture;  ///< As in general.architecture.
  std::uint64_t rows = 0;    ///< Of the token embedding. The vocabulary is padded to as many.
  Json config;               ///< All of config.json; its text_config is looked at too.
  std::string pre;           ///< What the user gave for tokenizer.ggml.pre, if anything.
  /// The texts of tokens that the family gives these roles, where its files do not say. One that
  /// the vocabulary lacks is ignored.
  std::string bos, eot, eom;
};

/// Adds the vocabulary, the special ids and the chat templates; for "bert" also token_type_count.
/// The files choose the kind of tokenizer. Throws as Folder does, kNotFound if there is none,
/// kMalformed, and kUnsupported for one that llama.cpp would split differently.
void add_tokenizer(Metadata& metadata, Folder& folder, const TokenizerContext& context,
                   std::vector<std::string>& warnings);

/// Whether the tokenizer drops the white space after its added tokens, as Phi-3's does.
bool strips_after_added_tokens(Folder& folder);

}  // namespace quantmill
