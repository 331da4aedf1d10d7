// Summaries of a figure that each token has, in memory that does not grow with the tokens.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "quantmill/calibrate/evaluate.h"

namespace quantmill {

/// The mean over all tokens, from each sequence's sum and number of tokens. Tokens of one sequence
/// are alike, so the error takes only the sequences for independent.
Estimate mean_over_sequences(std::span<const double> sums, std::span<const std::uint32_t> counts);

/// Counts values in bins that are at most 0.8% wide. Negative ones count as zero.
class Percentiles {
 public:
  void add(float value);
  /// The value below which `share` of them lie.
  double at(double share) const;

 private:
  std::map<std::uint32_t, std::uint64_t> counts_;  ///< By the upper half of a float's bits.
  std::uint64_t total_ = 0;
};

}  // namespace quantmill
