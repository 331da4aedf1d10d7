// Which tensors share a feed-forward width, and the keys that state it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/gguf/layout.h"

namespace quantmill {

/// A tensor with an axis of hidden units.
struct HiddenAxis {
  std::size_t tensor = 0;  ///< Its place in the list.
  std::size_t axis = 0;
  std::uint64_t parts = 1;  ///< Two where gate and up are one tensor.
};

/// One layer's dense network, its experts, or its shared experts.
struct FeedForward {
  std::size_t down = 0;            ///< The place of the matrix that reads the hidden units.
  std::vector<HiddenAxis> inputs;  ///< The matrices and biases that make them.
  std::uint64_t padded_width = 0;
};

/// The networks whose widths follow from one key, and so are padded together or not at all.
struct WidthGroup {
  std::string what;  ///< As in "the experts' width from 1408 to 1536".
  std::vector<FeedForward> networks;
  Metadata padded_keys;
};

/// The groups in which `multiple` does not divide some width. Empty where zeros are not known to
/// leave the architecture's results as they are, or where its keys and tensors disagree.
std::optional<std::vector<WidthGroup>> width_groups(const Metadata& metadata,
                                                    std::span<const TensorSpec> tensors,
                                                    std::uint64_t multiple);

}  // namespace quantmill
