// Products of a matrix of weights, as it lies in a file, with rows of floats:
//
//   outputs[n × rows + r] = Σ weights[r][i] × inputs[n × row_length + i]
//
// The weights are of any weight type, F32, F16, BF16 or F8_E4M3, and a stack counts as one matrix
// of all its rows. For block types the inputs are rounded to 8 bits, with a scale for each 32.
// docs/products.md has the bounds of the error. For the same inputs and kernel set, every form
// below gives the same bits, however the rows are divided and whatever the floating-point mode.
//
// All forms are safe on untrusted bytes and need no alignment. Outputs may not overlap the weights
// or the floats that a call reads. They throw kTypeMismatch for another type, and kSizeMismatch or
// kBadShape if the buffers do not fit. Only multiply_parallel() allocates; the others use the
// calling thread and under 128 KiB of its stack.
#pragma once

#include <cstddef>
#include <span>

#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// Whether weights may have this type.
bool can_multiply(DType type) noexcept;

/// A matrix that borrows its bytes.
class Weights {
 public:
  Weights(DType type, std::span<const std::byte> blocks, std::size_t rows, std::size_t row_length);
  Weights(const Tensor& tensor);

  std::size_t rows() const noexcept { return rows_; }
  std::size_t row_length() const noexcept { return row_length_; }

 private:
  friend class Product;

  const TypeInfo* type_;
  const std::byte* blocks_;
  std::size_t rows_;
  std::size_t row_length_;
};

/// Inputs made ready once, for any number of matrices of any types, and of threads. It is a view of
/// the caller's storage, and no longer needs the floats that it was made from.
class PreparedInputs {
 public:
  /// The bytes of storage that these inputs take: about 5.5 for each value.
  static std::size_t storage_size(std::size_t count, std::size_t row_length);

  /// `inputs` is `count` rows.
  PreparedInputs(std::span<const float> inputs, std::size_t count, std::size_t row_length,
                 std::span<std::byte> storage);

  std::size_t count() const noexcept { return count_; }
  std::size_t row_length() const noexcept { return row_length_; }

 private:
  friend class Product;
  PreparedInputs() = default;

  const struct KernelSet* kernels_ = nullptr;
  const float* floats_ = nullptr;
  const struct InputSpan* spans_ = nullptr;
  std::size_t count_ = 0;
  std::size_t row_length_ = 0;
};

/// Multiplies by as many rows as `inputs` has.
void multiply(const Weights& weights, std::span<const float> inputs, std::span<float> outputs);
void multiply(const Weights& weights, const PreparedInputs& inputs, std::span<float> outputs);

/// One thread's share: `outputs` is the whole result, and only the values of `count` rows of the
/// weights from `first` on are written. Multiples of 32 rows run fastest. Throws kOutOfRange.
void multiply_rows(const Weights& weights, std::size_t first, std::size_t count,
                   const PreparedInputs& inputs, std::span<float> outputs);

/// On `threads` OpenMP threads (0 for the default), unless the product is small.
void multiply_parallel(const Weights& weights, std::span<const float> inputs,
                       std::span<float> outputs, int threads = 0);
void multiply_parallel(const Weights& weights, const PreparedInputs& inputs,
                       std::span<float> outputs, int threads = 0);

}  // namespace quantmill
