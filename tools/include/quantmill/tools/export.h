// Plans that write a model's tensors, decoded, as safetensors or .npy.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

struct ExportOptions {
  /// F32, F16 or BF16. Integer tensors keep their own type.
  DType type = DType::F32;
  /// Which tensors to write; all if empty. Each is a tensor's whole name, or else a pattern as in
  /// TypeRule, and must match something.
  std::vector<std::string> tensors = {};
  /// Writes OUTPUT as NAME-00001-of-0000N.safetensors and so on, with NAME.safetensors.index.json.
  /// A file has at most this many bytes, unless one tensor alone needs more.
  std::optional<std::uint64_t> split_max_size = {};
  /// Whether the files may exist.
  bool force = false;
};

/// The extension of `output` chooses the format: ".safetensors", or ".npy" for a single tensor.
/// Names and shapes are kept.
Plan plan_export(const Model& model, const std::filesystem::path& output,
                 const ExportOptions& options = {});

}  // namespace quantmill
