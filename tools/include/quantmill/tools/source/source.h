// A model as the planners see it, whatever format it came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// A file that a plan was made from. No output may be this file, and it must not change.
struct Input {
  std::filesystem::path path;
  FileStamp stamp;
};

/// Those of `paths` that are regular files.
std::vector<Input> inputs_of(std::span<const std::filesystem::path> paths);

/// The files of `model`, and then the same.
std::vector<Input> inputs_of(const Model& model,
                             std::span<const std::filesystem::path> others = {});

struct SourceTensor {
  explicit SourceTensor(const NamedTensor& tensor);
  SourceTensor(std::string tensor_name, SourcePtr source);

  std::string name;
  SourcePtr values;
  /// The type in its file, or the nearest to that. It is what plans show, and tells whether
  /// quantizing adds a second loss.
  DType stored_type;
  /// The type that it has in GGUF where no rule changes it.
  DType kept_type;
  /// As NamedTensor has them.
  std::size_t shard = 0;
  std::uint64_t offset = 0;

  const Shape& shape() const noexcept { return values->shape(); }
  /// What it takes in `stored_type`.
  std::uint64_t stored_bytes() const noexcept;
};

struct Source {
  enum class Kind : std::uint8_t {
    kGguf,
    kSafetensors,  ///< Under their own names, for runners other than llama.cpp.
    kCheckpoint,   ///< Converted from a Transformers folder.
  };

  Source() = default;
  /// A GGUF model as it is stored, without the keys that describe its shards.
  Source(const Model& model);

  Kind kind = Kind::kGguf;
  Metadata metadata;
  std::vector<SourceTensor> tensors;  ///< Their names differ.
  std::vector<Input> inputs;
  std::vector<std::string> warnings;  ///< Such as what was left out.
};

}  // namespace quantmill
