// Whether a model's keys, vocabulary and tensors agree as llama.cpp needs them to. Only the header
// is read, and any header is safe.
#pragma once

#include <cstdint>
#include <optional>

#include "quantmill/tools/verify.h"

namespace quantmill {

/// The number of tokens as llama.cpp counts them, if the metadata gives one.
std::optional<std::uint64_t> vocabulary_size(const Metadata& metadata);

void check_vocabulary_fit(const Metadata& metadata, Verification& result);

/// Finds nothing in an architecture that the tables lack, or in a mere collection of tensors.
void check_tensor_fit(const Model& model, Verification& result);

}  // namespace quantmill
