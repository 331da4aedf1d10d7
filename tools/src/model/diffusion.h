// What ComfyUI-GGUF and stable-diffusion.cpp need of a diffusion model. Any name is safe.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "quantmill/tensor/shape.h"

namespace quantmill {

/// Whether this is a family of diffusion models that has a table here.
bool is_diffusion_architecture(std::string_view architecture) noexcept;

/// Whether the name marks a diffusion model. stable-diffusion.cpp writes no architecture.
bool is_diffusion_tensor(std::string_view tensor_name) noexcept;

/// Why these runners need the tensor as a float, or spare it, as in "an embedder". Empty for a
/// matrix to quantize. An architecture without a table gets the rows of all families.
std::string_view why_diffusion_keeps(std::string_view architecture, std::string_view tensor_name,
                                     const Shape& shape) noexcept;

/// The type for a kept tensor that would otherwise have `type`. ComfyUI-GGUF hands most such
/// tensors to PyTorch undecoded, which works for F32 and F16 alone. Integers keep their type.
DType diffusion_kept_type(DType type, const Shape& shape) noexcept;

/// Whether both runners decode the type quickly. ComfyUI-GGUF leaves the others to NumPy.
bool diffusion_decodes_quickly(DType type) noexcept;

/// Why ComfyUI-GGUF would not load a model with these tensors under this architecture, or empty.
std::string diffusion_warning(std::string_view architecture,
                              std::span<const std::string_view> tensor_names);

}  // namespace quantmill
