// The parts that several families share.
#pragma once

#include <string_view>

#include "convert/families/table.h"

namespace quantmill::family {

/// Sizes and their keys. Every family starts with it, and may then replace these settings:
/// - Head: the size of a head.
/// - Context: the longest context that the model was made for.
/// - IgnoredWindow: a layer's sliding window, if it has one that llama.cpp does not apply.
Part sizes();

/// The embedding, the last norm and the output of a model with RMS norms and SiLU.
/// - NormOffset is added to every norm's weight.
/// - NeedsOutput says that llama.cpp cannot use the embedding as the output.
Part decoder();

/// The norms before attention and before the feed-forward network.
Part pre_norms();
/// The same, for the architectures that call the second one post_attention_norm.
Part pre_norms_renamed();
/// The norms of what attention and the feed-forward network give.
Part post_norms();

/// Separate q, k, v and output matrices, with biases by QkvBias and OutputBias. Halves is 2 if
/// llama.cpp rotates neighbours where Transformers rotates the two halves of a head.
Part attention();
/// An RMS norm within each head of the queries and the keys.
Part head_norms();
/// Layers that slide in a period, by Sliding, which llama.cpp applies.
Part sliding_layers();

/// A gated feed-forward network of width Ff in the layers that are not Sparse.
Part dense();
/// The counts of experts, and the router of the Sparse layers.
Part router();
/// Experts of width ExpertFf, as a tensor each or with gate and up fused in one stack.
Part experts();

/// The part, for only the layers in which `formula` holds, and under `module` if one is given.
Part only_where(std::string_view formula, Part part, std::string_view module = {});

inline constexpr Limit kHeadsFillHidden{"head_dim", "Heads * Head == Hidden",
                                        "takes it to be hidden_size / num_attention_heads"};

}  // namespace quantmill::family
