// Moving a stage's weights so that they make up for the errors of the stages before.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "factoring/regression.h"
#include "stages/stage_moments.h"

namespace quantmill {

/// What to add to the matrices of one round.
struct Correction {
  /// W gains W·M for every weight of the stage. This is M transposed, or empty.
  std::vector<float> of_inputs = {};
  /// Or each matrix of a lone weight gains its own, unless that is empty.
  std::vector<std::vector<float>> of_matrices = {};

  /// `rows` start at `first_row` of the round's matrix `place`.
  void apply(std::size_t place, std::size_t first_row, std::size_t columns,
             std::span<float> rows) const;
};

/// How one quantized stream differs from the clean one at the walk's present stage. Each correction
/// is scaled by what it gains on held-out tokens, and is left out if that is nothing.
class Drift {
 public:
  /// `outputs` is the number of rows in a matrix of the stage's first weight.
  Drift(Walk& walk, const Stream& stream, std::size_t outputs);

  /// Whether corrections fit the stage's outcome, which holds the residual stream's drift too.
  /// Otherwise they undo what they can of the input's.
  static bool aims_at_outcome(Walk& walk, std::size_t outputs);

  /// With a regression on all tokens.
  Correction of_inputs(const Regression& regression, int threads) const;
  /// With one for each matrix from `first` on, where there is one.
  Correction of_outcome(std::span<const std::optional<Regression>> regressions, std::size_t first,
                        const StageMoments& moments) const;

 private:
  const Walk& walk_;
  const Stream& stream_;
  std::size_t outputs_;
  TokenRows outcome_;
  float gain_ = 1;
};

}  // namespace quantmill
