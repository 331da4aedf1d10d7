// A weight "X.weight" may keep part of its scale in a tensor "X.scale" beside it, with one factor
// or one for each expert. Runners multiply the weight's products by that.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "quantmill/tensor/shape.h"

namespace quantmill {

/// The name that the tensor's sibling would have. Empty unless it is a weight.
inline std::optional<std::string> sibling_scale_name(std::string_view name) {
  constexpr std::string_view kWeight = ".weight";
  if (!name.ends_with(kWeight)) return std::nullopt;
  return std::string(name.substr(0, name.size() - kWeight.size())) + ".scale";
}

/// Whether a sibling of this shape scales the weight. Other tensors may have such a name.
inline bool is_sibling_scale(const Shape& weight, const Shape& sibling) noexcept {
  return weight.elements() > 0 &&
         (sibling.elements() == 1 || sibling.elements() == weight.matrices());
}

/// Whether the sibling is there for the type's narrow range, and so goes when the type does.
constexpr bool owns_sibling_scale(DType type) noexcept {
  return type == DType::NVFP4 || type == DType::F8_E4M3;
}

}  // namespace quantmill
