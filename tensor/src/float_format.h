// Binary floating-point formats, read and rounded with integer arithmetic. That makes the results
// independent of the rounding mode, and of whether the process flushes subnormals.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// The exact value of any real element: ±magnitude · 2^exponent.
struct Number {
  enum class Class : std::uint8_t { kFinite, kInfinite, kNan };

  std::uint64_t magnitude = 0;  ///< Of a NaN: its payload, in the top bits.
  std::int32_t exponent = 0;
  bool negative = false;
  Class kind = Class::kFinite;
};

/// `value` / 2^shift, rounded to nearest with ties to even. The shift may be negative.
constexpr std::uint64_t shift_rounding(std::uint64_t value, int shift) noexcept {
  if (shift <= 0) return value << -shift;
  if (shift > 64) return 0;
  const std::uint64_t half = std::uint64_t{1} << (shift - 1);
  const std::uint64_t kept = (value >> (shift - 1)) >> 1;
  const std::uint64_t rest = value & (half + (half - 1));
  return kept + static_cast<std::uint64_t>(rest > half - (kept & 1));
}

/// A sign, a biased exponent and a fraction, as in IEEE 754. A format without infinity uses the top
/// exponent for numbers too, and has its only NaN where all those bits are set.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity = true;

  constexpr Number unpack(std::uint64_t bits) const noexcept {
    const bool negative = (bits & sign_bit()) != 0;
    const std::uint64_t rest = bits & (sign_bit() - 1);
    const std::uint64_t fraction = rest & (unit() - 1);
    if (rest >= first_special()) {
      if (!has_infinity) return {0, 0, negative, Number::Class::kNan};
      if (fraction == 0) return {0, 0, negative, Number::Class::kInfinite};
      return {fraction << (64 - fraction_bits), 0, negative, Number::Class::kNan};
    }
    const int biased = static_cast<int>(rest >> fraction_bits);
    if (biased == 0) return {fraction, least_exponent(), negative};
    return {fraction | unit(), least_exponent() + biased - 1, negative};
  }

  constexpr std::uint64_t pack(const Number& number) const noexcept {
    const std::uint64_t sign = number.negative ? sign_bit() : 0;
    if (number.kind == Number::Class::kInfinite) return sign | first_special();
    if (number.kind == Number::Class::kNan) {
      const std::uint64_t quiet = unit() / 2;
      return sign | first_special() | quiet | (number.magnitude >> (64 - fraction_bits));
    }
    if (number.magnitude == 0) return sign;
    const int top = number.exponent + 63 - std::countl_zero(number.magnitude);
    const int step = std::max(top - fraction_bits, least_exponent());
    // The leading bit of the rounded magnitude, and any carry out of it, add to the exponent field.
    const auto field = std::min(step - least_exponent(), (1 << exponent_bits) - 1);
    const std::uint64_t rest = static_cast<std::uint64_t>(field) * unit() +
                               shift_rounding(number.magnitude, step - number.exponent);
    return sign | std::min(rest, first_special());
  }

  /// The exponent of the smallest subnormal.
  constexpr int least_exponent() const noexcept {
    return 2 - (1 << (exponent_bits - 1)) - fraction_bits;
  }
  constexpr std::uint64_t unit() const noexcept { return std::uint64_t{1} << fraction_bits; }
  constexpr std::uint64_t sign_bit() const noexcept { return unit() << exponent_bits; }
  constexpr std::uint64_t first_special() const noexcept {
    return sign_bit() - (has_infinity ? unit() : 1);
  }
};

/// The FNUZ types. Every exponent is for numbers, the bias is one more than IEEE 754's, and the
/// only NaN takes the place of -0.
struct UnsignedZeroFormat {
  int exponent_bits;
  int fraction_bits;

  static constexpr std::uint64_t kSign = 0x80;

  constexpr Number unpack(std::uint64_t bits) const noexcept {
    if (bits == kSign) return {0, 0, false, Number::Class::kNan};
    Number number = wider().unpack(bits & (kSign - 1));
    number.exponent += bias_gap();
    number.negative = (bits & kSign) != 0;
    return number;
  }

  constexpr std::uint64_t pack(const Number& number) const noexcept {
    if (number.kind != Number::Class::kFinite) return kSign;
    const std::uint64_t rest = wider().pack({number.magnitude, number.exponent - bias_gap()});
    if (rest >= kSign) return kSign;
    return number.negative && rest != 0 ? kSign | rest : rest;
  }

  /// With one more bit of exponent, it has the same patterns for numbers 2^bias_gap() times
  /// smaller.
  constexpr FloatFormat wider() const noexcept { return {exponent_bits + 1, fraction_bits}; }
  constexpr int bias_gap() const noexcept { return (1 << (exponent_bits - 1)) - 1; }
};

/// F8_E8M0: the byte is the power of two plus 127, and 255 is NaN.
struct PowerOfTwoFormat {
  static constexpr int kBias = 127;
  static constexpr int kNanCode = 255;

  static constexpr Number unpack(std::uint64_t bits) noexcept {
    if (bits == kNanCode) return {0, 0, false, Number::Class::kNan};
    return {1, static_cast<int>(bits) - kBias};
  }

  static constexpr std::uint64_t pack(const Number& number) noexcept {
    if (number.kind != Number::Class::kFinite || number.negative || number.magnitude == 0) {
      return kNanCode;
    }
    const int top = 63 - std::countl_zero(number.magnitude);
    const int carry = shift_rounding(number.magnitude, top) == 2 ? 1 : 0;
    return std::clamp(number.exponent + top + carry + kBias, 0, kNanCode);
  }
};

template <DType kType>
constexpr auto float_format() noexcept {
  if constexpr (kType == DType::F64 || kType == DType::Complex128) return FloatFormat{11, 52};
  if constexpr (kType == DType::F32 || kType == DType::Complex64) return FloatFormat{8, 23};
  if constexpr (kType == DType::F16) return FloatFormat{5, 10};
  if constexpr (kType == DType::BF16) return FloatFormat{8, 7};
  if constexpr (kType == DType::F8_E5M2) return FloatFormat{5, 2};
  if constexpr (kType == DType::F8_E4M3) return FloatFormat{4, 3, false};
  if constexpr (kType == DType::F8_E4M3FNUZ) return UnsignedZeroFormat{4, 3};
  if constexpr (kType == DType::F8_E5M2FNUZ) return UnsignedZeroFormat{5, 2};
  if constexpr (kType == DType::F8_E8M0) return PowerOfTwoFormat{};
}

}  // namespace quantmill
