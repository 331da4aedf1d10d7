// The sequences of tokens in users' files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "runner/runner.h"

namespace quantmill {

/// Plain text is cut into chunks of `context` tokens, as llama.cpp's tools cut it. Each line of
/// JSON Lines starts a sequence of its own, of at most that length.
///
/// The files take turns to give a chunk's worth of tokens, until there are `most_chunks` or, for 0,
/// all have ended. Little more than that is read. Without a number, a file may have 16 MiB.
///
/// Throws what TextStream and text_of_record() do, kLimit, and kInvalidArgument for a context that
/// the model cannot take, an empty file, or a lone text that fills no chunk.
std::vector<Tokens> read_sequences(const Runner& runner,
                                   std::span<const std::filesystem::path> files,
                                   std::uint32_t context, std::uint32_t most_chunks);

}  // namespace quantmill
