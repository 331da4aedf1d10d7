// MinGW's own fmaf() rounds more than once, so the baseline kernels would write other bytes than
// the rest. The linker meets this one first.
#include <bit>
#include <cstdint>

extern "C" float fmaf(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;  // It is exact.
  const double sum = product + c;
  const double part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);  // NaN unless the sum is finite.
  // Of the two doubles around an inexact sum, the odd one rounds to the right float.
  auto bits = std::bit_cast<std::uint64_t>(sum);
  if ((lost < 0 || lost > 0) && bits % 2 == 0) bits += (lost > 0) == (sum > 0) ? 1 : -1;
  return static_cast<float>(std::bit_cast<double>(bits));
}
