// Sums and means that do not depend on the order of the elements.
#pragma once

#include <cstdint>
#include <vector>

#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// An exact sum, rounded only when it is read. Threads may each add a part and merge the results:
/// every division of the work gives the same bits. Infinities and NaN behave as in IEEE addition.
class ExactSum {
 public:
  ExactSum();

  /// Adds all elements; of complex ones, the real part. Throws kTypeMismatch for a block type.
  void add(const Tensor& tensor);
  void merge(const ExactSum& other) noexcept;

  double sum() const { return divided_by(1); }
  /// NaN if nothing was added. It is finite for finite elements, even where the sum overflows.
  double mean() const { return divided_by(count_); }

 private:
  __extension__ using Bin = __int128;

  double divided_by(std::uint64_t divisor) const;

  std::vector<Bin> bins_;  ///< For each power of two that a double has, how often it was added.
  double special_ = 0;     ///< The sum of the elements that are not finite.
  std::uint64_t count_ = 0;
};

/// The double nearest to the exact sum, or mean, of a tensor of a plain type.
double sum(const Tensor& tensor);
double mean(const Tensor& tensor);

}  // namespace quantmill
