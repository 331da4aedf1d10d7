// Merging LoRA adapters into a model with GGUF's names.
#pragma once

#include <span>

#include "quantmill/tools/source/source.h"
#include "quantmill/tools/source/source_options.h"

namespace quantmill {

/// Merges the PEFT folders and then the GGUF adapters, and notes them as inputs. No weights are
/// read until the source is. Every tensor of an adapter must find a weight that it fits.
void merge_adapters(Source& source, std::span<const Adapter> adapters);

/// The same, for only the GGUF adapters.
void merge_gguf_adapters(Source& source, std::span<const Adapter> adapters);

/// One GGUF adapter, as llama.cpp applies it. It is safe on untrusted input.
void merge_gguf_adapter(Source& source, const Model& adapter, double scale);

}  // namespace quantmill
