// What the tensors of a safetensors model mean: which are weights, and which scale others.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/exchange/safetensors.h"

namespace quantmill {

struct Checkpoint {
  struct Weight {
    std::string name;
    Tensor tensor;
    /// What the stored values are to be multiplied by. Each of its floats covers an equal run of
    /// whole rows, so it has one for the tensor, for each matrix of a stack or for each row.
    std::optional<Tensor> scale;
  };

  /// open_safetensors(), then read() with the config.json of the same folder, if there is one.
  static Checkpoint open(const std::filesystem::path& path, const SafetensorsOptions& options = {});

  /// Pairs FP8 weights with their scales, and drops the markers and activation scales that mean
  /// nothing once those are applied. It reads no weights, and is safe on untrusted input. Throws
  /// kUnsupported, naming the scheme, for any other kind of quantization.
  static Checkpoint read(Safetensors contents, std::string_view config_json = "{}");

  std::vector<Weight> weights;
  std::map<std::string, std::string> metadata;
  std::vector<std::filesystem::path> files;  ///< Those that were read.
  /// The tensor or class that shows this to be a language model. Empty if nothing does.
  std::string language_model_sign;
  std::vector<std::string> warnings;  ///< The faults and warnings of its files.
};

}  // namespace quantmill
