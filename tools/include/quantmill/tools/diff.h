// How two models differ: in their metadata, and in the values of each tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/quant/distortion.h"

namespace quantmill {

/// A key that only one model has, or whose type or value differs.
struct KeyDiff {
  std::string key;
  std::optional<Value> before;
  std::optional<Value> after;
};

/// A tensor that both models have, with the same shape apart from leading dimensions of 1.
struct TensorDiff {
  NamedTensor before;
  NamedTensor after;
  /// Whether type, bytes and any `.scale` tensor are the same. Unlike the distortion, which is
  /// taken in 32-bit floats, it is exact.
  bool identical = false;
  /// Of `after` against `before`, over the places where both are finite.
  Distortion distortion = {};
  /// The places where one value is NaN or infinite, and the other is not the same.
  std::uint64_t not_finite = 0;
};

/// A tensor that cannot be compared: one model lacks it, or its shapes differ.
struct UnmatchedTensor {
  std::string name;
  std::optional<NamedTensor> before;
  std::optional<NamedTensor> after;
};

struct ModelDiff {
  std::vector<KeyDiff> keys;        ///< Split keys are left out, as sharding changes no model.
  std::vector<TensorDiff> tensors;  ///< The worst first: not finite, then by relative error.
  std::vector<UnmatchedTensor> unmatched;
  Distortion total;  ///< Over all of `tensors`.

  bool identical() const noexcept;
};

/// Compares tensors of any two types by their decoded values, on `threads` threads (0 for OpenMP's
/// default); the result does not depend on their number. As in llama.cpp, a tensor "X.weight" is
/// multiplied by "X.scale" if that has one value, or one for each expert. Throws kIo if a file
/// shrinks meanwhile.
ModelDiff diff(const Model& before, const Model& after, int threads = 0);

}  // namespace quantmill
