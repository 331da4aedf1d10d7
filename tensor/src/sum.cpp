#include "quantmill/tensor/sum.h"

#include <cmath>
#include <limits>

#include "numbers.h"

namespace quantmill {
namespace {

constexpr FloatFormat kDouble = float_format<DType::F64>();

// Bin i counts units of 2^(kLowestPower + i). Two bins below the smallest double guard the rounding
// of a mean, and the bins above the largest take the carries of 2^63 magnitudes of 64 bits.
constexpr int kLowestPower = kDouble.least_exponent() - 2;
constexpr std::size_t kBinCount = 2 + (1 << kDouble.exponent_bits) + 128;

double as_double(const Number& number) { return std::bit_cast<double>(kDouble.pack(number)); }

/// The binary digits, lowest first, of `sign` times the total, in two's complement.
template <class Bin>
std::vector<bool> binary_digits(const std::vector<Bin>& bins, int sign) {
  std::vector<bool> digits;
  Bin carry = 0;
  for (const Bin bin : bins) {
    carry += sign * bin;
    digits.push_back((carry & 1) != 0);
    carry >>= 1;
  }
  return digits;
}

ExactSum total_of(const Tensor& tensor) {
  ExactSum total;
  total.add(tensor);
  return total;
}

}  // namespace

ExactSum::ExactSum() : bins_(kBinCount) {}

void ExactSum::add(const Tensor& tensor) {
  const auto load = number_codec(tensor.type()).load;
  const std::size_t step = block_bytes(tensor.type());
  const std::size_t count = tensor.shape().elements();
  std::array<Number, kNumberBatch> batch;
  for (std::size_t first = 0; first < count; first += batch.size()) {
    const std::span numbers(batch.data(), std::min(batch.size(), count - first));
    load(tensor.bytes().data() + first * step, numbers);
    for (const Number& number : numbers) {
      if (number.kind == Number::Class::kFinite) {
        const Bin mask = -static_cast<Bin>(number.negative);  // Signs are too random for a branch.
        bins_[number.exponent - kLowestPower] += (number.magnitude ^ mask) - mask;
      } else {
        special_ += as_double(number);
      }
    }
  }
  count_ += count;
}

void ExactSum::merge(const ExactSum& other) noexcept {
  for (std::size_t i = 0; i < kBinCount; ++i) bins_[i] += other.bins_[i];
  special_ += other.special_;
  count_ += other.count_;
}

double ExactSum::divided_by(std::uint64_t divisor) const {
  // Always the same NaN: which payload survives an addition depends on the order.
  if (divisor == 0 || std::isnan(special_)) return std::numeric_limits<double>::quiet_NaN();
  if (std::isinf(special_)) return special_;

  Number quotient;
  std::vector<bool> digits = binary_digits(bins_, 1);
  quotient.negative = digits.back();
  if (quotient.negative) digits = binary_digits(bins_, -1);

  // Long division. The quotient keeps 64 bits, and the last also says whether any were lost.
  Bin remainder = 0;
  bool inexact = false;
  for (int i = kBinCount - 1; i >= 0; --i) {
    remainder = 2 * remainder + (digits[i] ? 1 : 0);
    const bool digit = remainder >= divisor;
    if (digit) remainder -= divisor;
    if (std::countl_zero(quotient.magnitude) == 0) {
      inexact |= digit;
    } else {
      quotient.magnitude = 2 * quotient.magnitude + (digit ? 1 : 0);
      quotient.exponent = kLowestPower + i;
    }
  }
  if (inexact || remainder != 0) quotient.magnitude |= 1;
  return as_double(quotient);
}

double sum(const Tensor& tensor) { return total_of(tensor).sum(); }
double mean(const Tensor& tensor) { return total_of(tensor).mean(); }

}  // namespace quantmill
