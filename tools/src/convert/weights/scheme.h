// What a folder's config says about its quantized layers.
#pragma once

#include <cstdint>
#include <vector>

#include "convert/folder/folder.h"

namespace quantmill {

/// The rows and columns of a matrix that share a scale. Zero stands for all of them.
struct ScaleBlock {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;

  bool operator==(const ScaleBlock&) const = default;
};

/// Which layers are quantized shows in their tensors, and the shapes of those tell which of the
/// settings a layer has. So the config's patterns for layers are not needed.
struct QuantScheme {
  enum class Method : std::uint8_t { kNone, kFp8, kCompressedTensors, kGptq, kAwq, kMxfp4 };

  struct Setting {
    std::uint64_t bits = 8;
    ScaleBlock block = {};
    bool has_zero_points = false;
  };

  /// ModelOpt counts as kFp8, whose layers have the same names.
  Method method = Method::kNone;
  std::vector<Setting> settings = {{}, {.block = {1, 0}}};
  bool zeros_less_one = false;  ///< GPTQ's first format stores each zero point minus one.
  bool turns_conv1d = false;    ///< GPT-2 has [in, out] where its packed layers have [out, in].
};

/// From config.json, or else the file that the quantizer left beside it. Throws kUnsupported,
/// naming the scheme, for any that cannot be decoded.
QuantScheme read_quant_scheme(Folder& folder, const Json& config);

/// The same from one `quantization_config`.
QuantScheme parse_quant_scheme(const Json& quantization);

}  // namespace quantmill
