// The products of weights that are floats. Their inputs are not rounded.
//
// `Format` has kBytes for each value, and widen(from) for a vector of them.
#pragma once

#include "reading/rows.h"
#include "reading/tiles.h"

namespace quantmill::QUANTMILL_TARGET {

template <class Format>
__attribute__((flatten)) void multiply_float_rows(const ProductJob& job) noexcept {
  constexpr std::size_t kRows = 4;
  constexpr std::size_t kAheadBytes = 512;
  constexpr std::size_t kTurn = 64 / Format::kBytes < 2 * kLanes ? 2 * kLanes : 64 / Format::kBytes;
  const std::size_t whole = job.columns / kTurn * kTurn;
  const std::size_t rest = job.columns - whole;
  float last_inputs[kTurn] = {};
  Byte last_weights[kRows][kTurn * Format::kBytes] = {};
  std::memcpy(last_inputs, job.inputs + whole, rest * sizeof(float));

  const std::size_t per_stream = (job.rows + kRows - 1) / kRows;
  for (std::size_t first = 0; first < per_stream; ++first) {
    const Byte* rows[kRows];
    F sums[kRows][2];
    for_each<kRows>([&](std::size_t k, int v) {
      rows[k] = job.weights + at_most(first + k * per_stream, job.rows - 1) * job.row_bytes;
      sums[k][v] = zero();
    });
    const auto add_turn = [&](const float* inputs, const auto& weights) {
      QUANTMILL_UNROLL
      for (std::size_t i = 0; i < kTurn; i += kLanes) {
        QUANTMILL_UNROLL
        for (std::size_t k = 0; k < kRows; ++k) {
          F& sum = sums[k][i / kLanes % 2];
          sum = multiply_add(Format::widen(weights(k) + i * Format::kBytes), load(inputs + i), sum);
        }
      }
    };
    for (std::size_t i = 0; i < whole; i += kTurn) {
      QUANTMILL_UNROLL
      for (const Byte* row : rows)
        prefetch<kTurn * Format::kBytes>(row + i * Format::kBytes + kAheadBytes);
      add_turn(job.inputs + i, [&](std::size_t k) { return rows[k] + i * Format::kBytes; });
    }
    if (rest != 0) {
      for (std::size_t k = 0; k < kRows; ++k) {
        std::memcpy(last_weights[k], rows[k] + whole * Format::kBytes, rest * Format::kBytes);
      }
      add_turn(last_inputs, [&](std::size_t k) { return last_weights[k]; });
    }
    QUANTMILL_UNROLL
    for (std::size_t k = 0; k < kRows; ++k) {
      const std::size_t row = first + k * per_stream;
      if (row < job.rows) put_output(job, row, sum_of_lanes(sums[k][0] + sums[k][1]));
    }
  }
}

using DecodeFloats = void (*)(const Byte* from, std::size_t count, float* values) noexcept;

void multiply_float_tiles(const ProductJob& job, std::size_t value_bytes, DecodeFloats decode);

template <class Format, DecodeFloats Decode>
constexpr Products float_products() {
  return {multiply_float_rows<Format>, [](const ProductJob& job) noexcept {
            multiply_float_tiles(job, Format::kBytes, Decode);
          }};
}

}  // namespace quantmill::QUANTMILL_TARGET
