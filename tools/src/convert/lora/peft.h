// Merging an adapter that PEFT saved into weights under their Hugging Face names.
#pragma once

#include <span>
#include <string>

#include "convert/lora/peft_adapter.h"
#include "convert/weights/weights.h"

namespace quantmill {

/// What the names and shapes of a model's tensors do not tell.
struct PeftBase {
  bool is_gpt2 = false;     ///< Its layers are [in, out].
  bool is_gpt_oss = false;  ///< So are its experts, unless they are MXFP4.
  bool is_tied = false;     ///< The output is the embedding, even if it has a tensor.
  std::string advice = "is the adapter for another model?";  ///< If a tensor finds no weight.
};

/// Gives what PEFT's merge_and_unload() does, and notes the inputs. It reads no weights. Throws
/// kNotFound for a tensor that finds no weight, and kBadShape for one that does not fit.
void merge_peft(Weights& weights, const PeftBase& base, std::span<const PeftAdapter> adapters);

}  // namespace quantmill
