// Least squares on inputs whose second moments are known.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "factoring/moments.h"

namespace quantmill {

/// Writes what is to be predicted from the row with this place, without its weight.
using TargetOfRow = std::function<void(std::size_t place, std::span<float> target)>;

class Regression {
 public:
  /// `damping` is in medians of the diagonal. The moments must outlive it.
  Regression(const Moments& moments, double damping, int threads);

  /// The matrix A of `targets` rows for which A·x is nearest to each row's target. The rows must be
  /// as many as those of the moments, and nearly the same.
  std::vector<float> fit(std::span<const WeightedRow> rows, std::size_t targets,
                         const TargetOfRow& target_of, int threads) const;

 private:
  struct Solver {
    double unit;
    std::optional<Square> factor;
  };

  const Moments& moments_;
  std::vector<Solver> solvers_;  ///< For each panel.
};

}  // namespace quantmill
