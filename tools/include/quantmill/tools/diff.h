// How two models differ: in their metadata, and in the values of each tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/quant/distortion.h"
#include "quantmill/tools/source/open_model.h"

namespace quantmill {

/// A key that only one model has, or whose type or value differs.
struct KeyDiff {
  std::string key;
  std::optional<Value> before;
  std::optional<Value> after;
};

/// One model's side of a comparison.
class ComparedTensor {
 public:
  ComparedTensor(std::string name, DType type, const Shape& shape, std::uint64_t bytes)
      : name_(std::move(name)), type_(type), shape_(shape), bytes_(bytes) {}

  const std::string& name() const noexcept { return name_; }
  DType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  std::uint64_t byte_size() const noexcept { return bytes_; }

 private:
  std::string name_;
  DType type_;
  Shape shape_;
  std::uint64_t bytes_;
};

/// A tensor that both models have, with the same shape apart from leading dimensions of 1.
struct TensorDiff {
  ComparedTensor before;
  ComparedTensor after;
  /// Whether type, bytes and any scale are the same. Unlike the distortion, which is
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
  std::optional<ComparedTensor> before;
  std::optional<ComparedTensor> after;
};

struct ModelDiff {
  std::vector<KeyDiff> keys;        ///< Split keys are left out, as sharding changes no model.
  std::vector<TensorDiff> tensors;  ///< The worst first: not finite, then by relative error.
  std::vector<UnmatchedTensor> unmatched;
  Distortion total;                   ///< Over all of `tensors`.
  std::vector<std::string> warnings;  ///< Scales or names that could not be matched.

  bool identical() const noexcept;
};

/// Compares tensors of any two types by their decoded values, on `threads` threads (0 for the
/// default); the result does not depend on their number. As in llama.cpp, a tensor "X.weight" is
/// multiplied by "X.scale" if that has one value, or one for each expert. So are the FP8 weights of
/// safetensors by their scales. Throws kIo if a file changes meanwhile.
ModelDiff diff(const Model& before, const Model& after, int threads = 0);

/// The same, but against GGUF a Transformers folder counts as the model that it converts to.
ModelDiff diff(const OpenedModel& before, const OpenedModel& after, int threads = 0);

}  // namespace quantmill
