// The safetensors format: mapped when read, streamed when written.
//
// A file is the size of its header in 8 bytes, the header in JSON, and the tensors with no gaps.
// The readers are safe on untrusted input.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tensor/tensor.h"

namespace quantmill {

struct Safetensors {
  struct Entry {
    std::string name;
    Tensor tensor;
    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> tensors;  ///< In the order of their bytes.
  std::map<std::string, std::string> metadata = {};
  std::vector<std::filesystem::path> files = {};  ///< Those that were read, the index too.
  std::vector<std::string> faults = {};           ///< What `force` passed.
  std::vector<std::string> warnings = {};         ///< Such as that a last shard may be missing.
};

struct SafetensorsOptions {
  /// Passes spare bytes after a file's last tensor, which the format forbids.
  bool force = false;
};

/// Whether `path` is for open_safetensors(), judging by its first bytes or else its name.
bool is_safetensors(const std::filesystem::path& path);

/// Maps a model, given its file, any of its shards, its index or its folder. Only entries of that
/// folder are read; links among them are followed. Errors name the file, and kShardSet means that
/// a shard is missing, or that the shards and the index disagree.
Safetensors open_safetensors(const std::filesystem::path& path,
                             const SafetensorsOptions& options = {});

/// One file alone, even if it is a shard of a set.
Safetensors open_safetensors_shard(const std::filesystem::path& path,
                                   const SafetensorsOptions& options = {});

/// One file in memory. The tensors share its bytes.
Safetensors parse_safetensors(const Bytes& file, const SafetensorsOptions& options = {});

/// Writes one file, a tensor at a time. Throws as SafetensorsLayout does, and kIo.
void write_safetensors(const Safetensors& contents, std::ostream& output);

/// Where the bytes of a file go, for writers that produce them in pieces. Wider elements come
/// first, so that every tensor is aligned.
struct SafetensorsLayout {
  struct Spec {
    std::string name;
    DType type = DType::F32;
    Shape shape;
  };

  /// Throws kUnknownType for a type that the format lacks, kMalformed for a name that is repeated,
  /// reserved or not UTF-8, and kLimit.
  SafetensorsLayout(std::span<const Spec> tensors,
                    const std::map<std::string, std::string>& metadata);

  std::string header;
  std::vector<std::uint64_t> offsets;  ///< Of each tensor, from the start of the file.
  std::uint64_t file_bytes = 0;
};

/// The contents of a file such as model.safetensors.index.json.
struct SafetensorsIndex {
  /// Throws kMalformed unless each shard is a plain file name, and kLimit.
  static SafetensorsIndex parse(std::string_view text);
  /// `tensor_bytes` is the size of all tensors together.
  std::string to_json(std::uint64_t tensor_bytes) const;

  std::map<std::string, std::string> shard_of;  ///< A file name for each tensor's name.
};

}  // namespace quantmill
