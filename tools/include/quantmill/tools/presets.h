// llama-quantize's presets: named mixes of tensor types.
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
};

std::span<const Preset> presets() noexcept;

/// The preset with this name or alias, in any letter case, or with this id. Null if there is none.
const Preset* find_preset(std::string_view text);

/// The same, but it throws kInvalidArgument with a suggestion.
const Preset& parse_preset(std::string_view text);

}  // namespace quantmill
