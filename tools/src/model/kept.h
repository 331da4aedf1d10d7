// The tensors that quantizing leaves alone, and those that it spares.
#pragma once

#include <string_view>

#include "quantmill/tensor/shape.h"

namespace quantmill {

struct Kept {
  /// As in "a norm". Empty for a matrix of weights.
  std::string_view what;
  /// Whether runners multiply by it, so that keeping it is a choice and not a need.
  bool is_matrix = false;
};

Kept kept_kind(std::string_view architecture, std::string_view name, const Shape& shape) noexcept;

/// Whether this matrix of weights gets no fewer bits than Q8_0, unless the user says so.
bool needs_eight_bits(std::string_view architecture, std::string_view name) noexcept;

}  // namespace quantmill
