// Where a model's bytes are. Only headers are read.
#pragma once

#include <cstddef>
#include <cstdint>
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

struct ModelSummary {
  std::uint64_t file_bytes = 0;  ///< Of all shards, with their headers and padding.
  TensorGroup total{"total"};
  std::vector<TensorGroup> by_type;  ///< The most bytes first.
  std::vector<TensorGroup> by_role;  ///< Likewise.
};

ModelSummary summarize(const Model& model);

}  // namespace quantmill
