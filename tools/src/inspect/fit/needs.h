// What llama.cpp 1.0 asks of each architecture's tensors. Names lack "blk.N." and ".weight", and a
// list is words with a space between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quantmill {

/// Tensors that a layer needs once it has another.
struct Companions {
  std::string_view tensor;
  /// "a|b" is either, and "?a" is needed only where another layer has both.
  std::string_view needs;
  std::string_view except = {};  ///< Architectures.
};

/// A length that the metadata settles.
enum class Extent : std::uint8_t {
  kVocabulary,
  kEmbedding,
  kFeedForward,
  kExperts,
  kQueries,   ///< Heads × the length of a key.
  kKeys,      ///< Heads of keys × the length of a key.
  kValues,    ///< Heads of keys × the length of a value.
  kAttended,  ///< Heads × the length of a value.
  kFused,     ///< Queries, keys and values.
};

struct Axis {
  std::string_view tensors;
  std::size_t axis;  ///< From the inside: 0 is the length of a row.
  Extent extent;
  std::string_view except = {};
  std::string_view doubled_in = {};
};

struct Needs {
  std::vector<std::string> once;
  std::vector<std::string> in_each_layer;
  std::vector<Companions> companions;
  std::vector<Axis> axes;
};

/// Empty for an architecture that the tables lack.
std::optional<Needs> needs_of(std::string_view architecture);

}  // namespace quantmill
