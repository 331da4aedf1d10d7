// What llama.cpp keeps of earlier tokens in each layer of a model.
#pragma once

#include <cstdint>
#include <vector>

#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// The counts are doubles, since a header may hold any numbers and their products must not wrap.
struct LayerCache {
  double heads = 0;         ///< Of keys and values. Zero where the layer keeps none of its own.
  double key_length = 0;    ///< For each head and token.
  double value_length = 0;  ///< Zero for latent attention, whose values are part of the keys.
  double index_length = 0;  ///< For each token, what sparse attention picks tokens by.
  bool has_window = false;
  double state_values = 0;  ///< Of recurrent state, in F32, whatever the context.
};

struct CacheLayout {
  /// Without the layers that predict further tokens, and with each pass of those that loop. Empty
  /// for a model that keeps nothing, because it reads its whole input at once.
  std::vector<LayerCache> layers;
  double window = 0;  ///< In tokens.
  bool is_latent = false;
  bool has_flash_attention = true;
  /// What attention takes beside its masks, in bytes for each new token and each cached one.
  double score_bytes = 0;
  /// How many residual streams' worth of values pass from layer to layer.
  double streams = 1;
};

/// Throws kUnsupported for an architecture that the table lacks, and kMalformed for a key that is
/// missing or no count.
CacheLayout cache_layout(const Metadata& metadata);

}  // namespace quantmill
