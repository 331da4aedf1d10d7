// Matrices for the tests of products, and their products in doubles.
#pragma once

#include <algorithm>
#include <utility>

#include "quant/samples.h"
#include "quantmill/quant/multiply.h"

namespace quantmill::test {

inline std::vector<DType> multiplied_types() {
  std::vector<DType> types = weight_types();
  types.insert(types.end(), {DType::F32, DType::F16, DType::BF16, DType::F8_E4M3});
  return types;
}

/// For each output.
struct ExactProduct {
  std::vector<double> values;
  std::vector<double> roundings;  ///< The most that rounding the inputs can move it.
  std::vector<double> sizes;      ///< The row's largest weight times the sum of the inputs' sizes.
};

struct WeightMatrix {
  DType type;
  Blocks blocks;
  std::size_t length;
  std::size_t rows;

  WeightMatrix(DType of, Blocks bytes, std::size_t row_length)
      : type(of),
        blocks(std::move(bytes)),
        length(row_length),
        rows(blocks.size() / byte_size(of, row_length)) {}

  Weights view() const { return {type, blocks, rows, length}; }

  Floats times(const Floats& inputs) const {
    Floats outputs(inputs.size() / length * rows, -1);
    multiply(view(), inputs, outputs);
    return outputs;
  }

  ExactProduct exact_product(const Floats& inputs) const {
    const Floats weights = decoded(type, blocks);
    ExactProduct exact;
    for (const float* x = inputs.data(); x != inputs.data() + inputs.size(); x += length) {
      for (const float* w = weights.data(); w != weights.data() + weights.size(); w += length) {
        double value = 0, rounding = 0, largest_weight = 0, inputs_size = 0;
        for (std::size_t first = 0; first < length; first += 32) {
          double largest_input = 0, weights_size = 0;
          for (std::size_t i = first; i < first + 32 && i < length; ++i) {
            const double weight = w[i] < 0 ? -w[i] : w[i];
            const double input = x[i] < 0 ? -x[i] : x[i];
            value += double{w[i]} * x[i];
            weights_size += weight;
            inputs_size += input;
            if (weight > largest_weight) largest_weight = weight;
            if (input > largest_input) largest_input = input;
          }
          rounding += weights_size * largest_input / 254;
        }
        exact.values.push_back(value);
        exact.roundings.push_back(is_quantized(type) ? rounding : 0);
        exact.sizes.push_back(largest_weight * inputs_size);
      }
    }
    return exact;
  }
};

}  // namespace quantmill::test
