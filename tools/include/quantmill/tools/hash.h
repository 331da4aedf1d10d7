// Hashes of a model's tensor data, in the lines of llama-gguf-hash.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/inspect/read_progress.h"

namespace quantmill {

/// A UUID is of version 5, and is made only for the whole model.
enum class HashKind : std::uint8_t { kXxh64, kSha1, kSha256, kUuid };

/// "xxh64", "sha1", "sha256" or "uuid".
std::string_view hash_name(HashKind kind) noexcept;

struct TensorHash {
  HashKind kind = HashKind::kXxh64;
  std::optional<std::string> tensor;  ///< Empty for all tensors, joined in their order.
  std::string hex;

  /// "FILE:TENSOR" or "FILE", printable.
  std::string label(std::string_view file) const;
  /// The line of a manifest, without its line break.
  std::string line(std::string_view file) const;
};

/// Hashes the little-endian bytes of each tensor, unless `per_tensor` is false, and then those of
/// all tensors of all shards, in the order that they had before any split by layers. Names, shapes
/// and metadata are not covered. The disk is read once, and the hashes run side by side. Throws kIo
/// if a file changes meanwhile.
std::vector<TensorHash> hash_tensors(const Model& model, std::span<const HashKind> kinds,
                                     bool per_tensor = true, int threads = 0,
                                     const ReadProgress& progress = {});

}  // namespace quantmill
