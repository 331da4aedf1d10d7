// What a runner works out from a layer's number, or from the number of layers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// Layer i is of a special kind if i mod `length` is `phase`.
struct LayerPeriod {
  std::string what;  ///< As in "full attention".
  std::uint64_t length = 1;
  std::uint64_t phase = 0;
  std::string_view key = {};  ///< The end of the key that may give its length.

  bool picks(std::uint64_t layer) const noexcept { return layer % length == phase; }
};

/// Those that a key gives, and those that the architecture implies without one.
std::vector<LayerPeriod> layer_periods(const Metadata& metadata);

/// What llama.cpp would take for granted in a model of one of these depths and not in the other, as
/// in "its attention scale". Empty if nothing.
std::string_view implied_by_depth(const Metadata& metadata, std::uint64_t layers,
                                  std::uint64_t other_layers);

}  // namespace quantmill
