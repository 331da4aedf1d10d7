// The keys in which an imatrix keeps the text that its model wrote.
#pragma once

#include <span>
#include <vector>

#include "quantmill/gguf/metadata.h"
#include "runner/tokenizer.h"

namespace quantmill {

void write_own_text_keys(std::span<const Tokens> sequences, Metadata& keys);

/// Empty if there are no such keys. Throws kMalformed unless they fit each other and a vocabulary
/// of this size.
std::vector<Tokens> read_own_text_keys(const Metadata& keys, std::size_t vocabulary);

}  // namespace quantmill
