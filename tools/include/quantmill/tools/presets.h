// Named mixes of tensor types: llama-quantize's, and those that publishers derive from them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

struct Preset {
  std::string_view name;
  /// The value of `general.file_type`. COPY has none.
  std::optional<std::uint32_t> id;
  /// The type of the tensors that no rule picks out. COPY has none.
  std::optional<DType> base;
  /// Another name for it, or empty.
  std::string_view alias = {};
  /// For the likes of Q4_K_L: the preset that it equals, but for an embedding and output in Q8_0.
  std::string_view widens = {};
};

std::span<const Preset> presets() noexcept;

/// The preset with this name or alias, in any letter case, or with this id. Null if there is none.
const Preset* find_preset(std::string_view text);

/// The same, but it throws kInvalidArgument with a suggestion.
const Preset& parse_preset(std::string_view text);

}  // namespace quantmill
