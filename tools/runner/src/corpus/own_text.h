// Text that a model writes itself.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runner/runner.h"

namespace quantmill {

struct OwnTextOptions {
  std::uint64_t seed = 0;
  std::uint64_t tokens = 16384;  ///< It writes this many, or a few more.
  /// Sequences are numbered from here. Each one's chances follow from the seed and its number.
  std::uint32_t first_sequence = 0;
  /// Evaluation has prompts and chances of its own, whatever the seeds.
  bool is_for_evaluation = false;
  /// The share of sequences that are conversations, if libllama knows the model's template.
  double conversations = 0.5;
  /// A sequence is planned with a length between these, within the model's context. Free text ends
  /// sooner if the model ends it.
  std::uint32_t shortest = 128;
  std::uint32_t longest = 256;
  std::uint32_t side_by_side = 64;  ///< At most 256, and fewer if there is too little to write.
  float temperature = 1;
  /// Gets the share that is done, before each step.
  std::function<void(double)> progress = {};
};

/// Returns the sequences by their numbers. The observer sees each of their tokens once, as it is
/// written: a batch is one token of every sequence that is under way. The same options, model and
/// machine give the same text. Throws kNotFinite for NaN among the logits.
std::vector<Tokens> write_own_text(Runner& runner, const OwnTextOptions& options,
                                   Observer* observer);

}  // namespace quantmill
