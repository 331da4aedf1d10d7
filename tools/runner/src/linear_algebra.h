// The little that calibration needs of BLAS and LAPACK. Squares are stored by columns, and only
// their lower triangles are used. All work on their caller's thread after share_blas().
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

/// Makes the BLAS work on its caller's thread, and returns how many of `threads` may then call it.
int share_blas(int threads);

/// Lets the BLAS use this many threads of its own while it lives, if a square is large enough to be
/// worth waking them. No other thread may call the BLAS meanwhile, unless `threads` is 1.
class BlasThreads {
 public:
  BlasThreads(int threads, std::size_t size);
  ~BlasThreads();
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;

 private:
  bool is_raised_;
};

/// Adds x[i]·y[j] to sums[j·stride + i], for each row x of `left` and the same row y of `right`.
void add_outer_products(const StridedRows& left, const StridedRows& right, float* sums,
                        std::size_t stride);

/// Replaces H by the L of H = L·Lᵀ. False if H is not positive definite.
bool factor_cholesky(std::span<float> square, std::size_t size);

/// Replaces each x of `vectors` by the y of L·y = x.
void solve_triangle(std::span<const float> square, std::size_t size, std::span<float> vectors);

/// Inverts a triangle in place, taking its diagonal for ones.
bool invert_unit_triangle(std::span<float> square, std::size_t size);

}  // namespace quantmill
