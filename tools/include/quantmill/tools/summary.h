// Where a model's bytes are. Only headers are read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/model.h"

namespace quantmill {

/// Totals over some tensors.
struct TensorGroup {
  std::string_view name;  ///< That of their type or role, which is a constant.
  std::size_t tensors = 0;
  std::uint64_t weights = 0;
  std::uint64_t bytes = 0;

  /// 0 without weights.
  double bits_per_weight() const noexcept;
};

/// A file of either format that holds some of a model's tensors.
struct ModelFile {
  std::string name;
  std::span<const std::byte> bytes;  ///< They live as long as the model.
  std::size_t first_tensor = 0;      ///< Its run of Model::tensors().
  std::size_t tensor_count = 0;
};

/// The shards of a GGUF model, or else the mapped files that the tensors lie in.
std::vector<ModelFile> files_of(const Model& model);

struct ModelSummary {
  std::uint64_t file_bytes = 0;  ///< Of all shards, with their headers and padding.
  TensorGroup total{"total"};
  std::vector<TensorGroup> by_type;  ///< The most bytes first.
  std::vector<TensorGroup> by_role;  ///< Likewise.
};

ModelSummary summarize(const Model& model);

}  // namespace quantmill
