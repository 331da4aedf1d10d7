#include "linear_algebra.h"

#include <omp.h>

#include <algorithm>

// The last arguments are the lengths of the strings, which Fortran expects.
extern "C" {
void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
            const int* k, const float* alpha, const float* a, const int* a_stride, const float* b,
            const int* b_stride, const float* beta, float* c, const int* c_stride, std::size_t,
            std::size_t);
void strsm_(const char* side, const char* triangle, const char* transpose, const char* diagonal,
            const int* m, const int* n, const float* alpha, const float* a, const int* a_stride,
            float* b, const int* b_stride, std::size_t, std::size_t, std::size_t, std::size_t);
void spotrf_(const char* triangle, const int* n, float* a, const int* stride, int* info,
             std::size_t);
void strtri_(const char* triangle, const char* diagonal, const int* n, float* a, const int* stride,
             int* info, std::size_t, std::size_t);
void QUANTMILL_SET_BLAS_THREADS(int threads);
}

namespace quantmill {
namespace {

/// OpenBLAS is commonly built with buffers for no more callers than this.
constexpr int kMostCallers = 64;

void set_blas_threads(int threads) {
  // An OpenBLAS that is built on OpenMP changes OpenMP's default too.
  const int usual = omp_get_max_threads();
  QUANTMILL_SET_BLAS_THREADS(threads);
  omp_set_num_threads(usual);
}

}  // namespace

// This runs between libllama's operations. Idle threads spin for a while, so a pool of the BLAS's
// own and libllama's would take the cores from each other. Instead the OpenMP threads, which
// libllama uses too, each give a tile to a BLAS of one thread.
int share_blas(int threads) {
  set_blas_threads(1);
  return std::min(threads, kMostCallers);
}

BlasThreads::BlasThreads(int threads, std::size_t size) : is_raised_(threads > 1 && size >= 2048) {
  if (is_raised_) set_blas_threads(threads);
}

BlasThreads::~BlasThreads() {
  if (is_raised_) set_blas_threads(1);
}

void add_outer_products(const StridedRows& left, const StridedRows& right, float* sums,
                        std::size_t stride) {
  const int height = static_cast<int>(left.length);
  const int width = static_cast<int>(right.length);
  const int count = static_cast<int>(left.count);
  const int left_stride = static_cast<int>(left.stride);
  const int right_stride = static_cast<int>(right.stride);
  const int sums_stride = static_cast<int>(stride);
  const float one = 1;
  sgemm_("N", "T", &height, &width, &count, &one, left.values, &left_stride, right.values,
         &right_stride, &one, sums, &sums_stride, 1, 1);
}

bool factor_cholesky(std::span<float> square, std::size_t size) {
  const int n = static_cast<int>(size);
  int info = 0;
  spotrf_("L", &n, square.data(), &n, &info, 1);
  return info == 0;
}

void solve_triangle(std::span<const float> square, std::size_t size, std::span<float> vectors) {
  const int n = static_cast<int>(size);
  const int count = static_cast<int>(vectors.size() / size);
  const float one = 1;
  strsm_("L", "L", "N", "N", &n, &count, &one, square.data(), &n, vectors.data(), &n, 1, 1, 1, 1);
}

bool invert_unit_triangle(std::span<float> square, std::size_t size) {
  const int n = static_cast<int>(size);
  int info = 0;
  strtri_("L", "U", &n, square.data(), &n, &info, 1, 1);
  return info == 0;
}

}  // namespace quantmill
