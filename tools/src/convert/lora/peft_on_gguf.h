// Merging a PEFT adapter into a GGUF model, whose tensors have other names and orders of rows.
#pragma once

#include <span>

#include "convert/lora/peft_adapter.h"

namespace quantmill {

/// It runs the families' tables backwards, for the tensors that they only rename, stack, transpose
/// or interleave. Throws as merge_peft() does, so kNotFound if the adapter changes any other.
void merge_peft_into_gguf(Source& source, std::span<const PeftAdapter> adapters);

}  // namespace quantmill
