// Which type a preset gives to which tensor.
#pragma once

#include <cstdint>
#include <string>

#include "quantmill/gguf/metadata.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/presets.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

/// What the rules ask of a model. A key that is absent or of an unexpected type counts as 0.
struct ModelTraits {
  ModelTraits(const Metadata& metadata, const Source& source, bool has_imatrix);

  std::string architecture;
  std::int64_t layers = 0;
  std::int64_t experts = 0;
  std::int64_t heads = 0;
  std::int64_t key_value_heads = 0;
  double logit_gain = 1;
  bool imatrix = false;
  /// Whether it is for ComfyUI-GGUF or stable-diffusion.cpp, and not for llama.cpp.
  bool diffusion = false;
};

/// What they ask of a tensor, beside its traits.
struct TensorPlace {
  bool holds_experts = false;
  std::int64_t earlier = 0;     ///< The weight matrices of its role before it.
  std::int64_t role_count = 0;  ///< All tensors of its role.
};

struct TypeChoice {
  DType type = DType::F32;
  std::string reason;
};

/// The type that llama-quantize picks, before any fallback. The preset has a base type.
TypeChoice preset_type(const Preset& preset, const ModelTraits& model, const TensorTraits& tensor,
                       const TensorPlace& place);

}  // namespace quantmill
