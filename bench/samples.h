// The weights that the kernel benchmarks work on.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace quantmill::bench {

struct Matrix {
  std::size_t row_length = 0;
  std::vector<float> values;
  std::vector<float> importance;  ///< One value per column, or none.
};

/// 64 rows of 4,096 values from Student's t with 8 degrees of freedom, and log-normal importance
/// with σ = 1.
const Matrix& synthetic_matrix();

/// 16 evenly spaced rows of each weight matrix of a model, with its importance from the file
/// NAME.imatrix.gguf beside it.
std::vector<Matrix> sample_model(const std::filesystem::path& path);

}  // namespace quantmill::bench
