// What the baseline code asks of the kernels that multiply.
#pragma once

#include <cstddef>
#include <cstdint>

namespace quantmill {

/// Kernels take this many values of a row at a time: one of the largest blocks, or several others.
inline constexpr std::size_t kSpanValues = 256;

/// A span of one input row, rounded: value = step × code. What lies past the row's end is zero.
/// The order of the codes and of the short sums is the kernel set's own.
struct alignas(64) InputSpan {
  std::uint8_t codes[kSpanValues];
  float steps[8];        ///< For each 32 values. NaN if one of them is not finite.
  float sums[8];         ///< Of each 32 codes.
  float short_sums[16];  ///< Of each 16.
};

/// Rounds the first `columns` values of `count` rows. Span s of row n goes to spans[s × count + n].
struct RoundingJob {
  const float* inputs;
  std::size_t input_stride;
  std::size_t count;
  std::size_t columns;
  bool for_tiles;
  InputSpan* spans;
};

/// Some rows and columns of the weights, times some inputs. Pointers are to the first of each.
struct ProductJob {
  const std::uint8_t* weights;
  std::size_t row_bytes;
  std::size_t rows;
  std::size_t columns;
  const float* inputs;  ///< For weights that are floats.
  std::size_t input_stride;
  const InputSpan* spans;  ///< For blocks: span s of input n is spans[s × span_stride + n].
  std::size_t span_stride;
  std::size_t count;
  float* outputs;
  std::size_t output_stride;
  bool adds;  ///< Whether the outputs hold the sums of earlier columns.
};

inline constexpr std::size_t kMostTileInputs = 128;

/// In both ways, an output's bits do not depend on which other rows or inputs the job has.
struct Products {
  /// For one input, straight from the blocks.
  void (*by_rows)(const ProductJob& job) noexcept;
  /// For up to kMostTileInputs, which share the unpacking. Cutting the columns into several jobs,
  /// between spans, changes no bit.
  void (*by_tiles)(const ProductJob& job) noexcept;
};

}  // namespace quantmill
