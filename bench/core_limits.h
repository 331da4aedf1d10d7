// Loops that do nothing but read or multiply, to show how fast one core can.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace quantmill::bench {

/// Loads from every cache line, in `runs` distant runs at once. Returns the number of bytes.
double read_memory(std::span<const std::byte> memory, int runs);

/// Multiplies bytes in registers, and adds the products to sums of `sum_bits`.
struct ByteLoop {
  int sum_bits;
  double (*run)();  ///< Returns the number of products.
};

/// Those that this processor has, with its widest vectors.
std::vector<ByteLoop> byte_loops();

}  // namespace quantmill::bench
