// The little that calibration needs of BLAS and LAPACK. Squares are stored by columns, and only
// their lower triangles are used. Each call sets the BLAS's number of threads for the process.
#pragma once

#include <cstddef>
#include <span>

namespace quantmill {

/// `count` rows of `length` values, which start `stride` values apart.
struct StridedRows {
  const float* values;
  std::size_t count;
  std::size_t length;
  std::size_t stride;
};

/// Adds x·xᵀ of each row x to the square `sums`.
void add_outer_products(const StridedRows& rows, std::span<float> sums, int threads);

/// Replaces H by the L of H = L·Lᵀ. False if H is not positive definite.
bool factor_cholesky(std::span<double> square, std::size_t size, int threads);

/// Inverts a triangle in place, taking its diagonal for ones.
bool invert_unit_triangle(std::span<double> square, std::size_t size, int threads);

}  // namespace quantmill
