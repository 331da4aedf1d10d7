// Sources in memory, and reading them back.
#pragma once

#include <random>
#include <vector>

#include "quantmill/quant/codec.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill::test {

inline std::vector<float> values_of(const TensorSource& source) {
  std::vector<float> values(source.shape().elements());
  SourceReader().read_values(source, 0, values);
  return values;
}

inline SourcePtr source_of(DType type, const Shape& shape, const std::vector<float>& values) {
  Bytes bytes = Bytes::allocate(byte_size(type, shape));
  encode(type, values, shape.row_length(), bytes.writable());
  return stored({"t", Tensor(type, shape, bytes)});
}

/// Whole numbers from -100 to 100, as nearly as the type holds them.
inline SourcePtr random_source(DType type, const Shape& shape, std::mt19937& random) {
  std::vector<float> values(shape.elements());
  for (float& value : values) value = static_cast<float>(random() % 201) - 100;
  return source_of(type, shape, values);
}

}  // namespace quantmill::test
