#include "quantmill/tensor/cast.h"

#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <random>

#include "quantmill/tensor/element.h"
#include "support/errors.h"

namespace quantmill {
namespace {

template <Element To, Element From>
To cast_one(From value) {
  To result{};
  cast(ElementType<From>::value, std::as_bytes(std::span(&value, 1)), ElementType<To>::value,
       std::as_writable_bytes(std::span(&result, 1)));
  return result;
}

template <class T>
constexpr T kMost = std::numeric_limits<T>::max();
template <class T>
constexpr T kLeast = std::numeric_limits<T>::lowest();

TEST(Cast, FloatToIntegerCutsAndSaturates) {
  EXPECT_EQ(cast_one<std::int8_t>(-2.9), -2);
  EXPECT_EQ(cast_one<std::int8_t>(127.9F), 127);
  EXPECT_EQ(cast_one<std::int8_t>(128.0), 127);
  EXPECT_EQ(cast_one<std::int8_t>(-1e300), -128);
  EXPECT_EQ(cast_one<std::uint16_t>(-7.0), 0);
  EXPECT_EQ(cast_one<std::int32_t>(NAN), 0);
  EXPECT_EQ(cast_one<std::int32_t>(1e-300), 0);
  EXPECT_EQ(cast_one<std::int64_t>(0x1p63), kMost<std::int64_t>);
  EXPECT_EQ(cast_one<std::int64_t>(-INFINITY), kLeast<std::int64_t>);
  EXPECT_EQ(cast_one<std::uint64_t>(0x1p63), std::uint64_t{1} << 63);
  EXPECT_EQ(cast_one<std::uint64_t>(0x1p64), kMost<std::uint64_t>);
}

TEST(Cast, IntegerToIntegerIsExactOrSaturates) {
  EXPECT_EQ(cast_one<std::uint64_t>(kMost<std::int64_t> - 2), kMost<std::uint64_t> / 2 - 2);
  EXPECT_EQ(cast_one<std::int64_t>(kMost<std::uint64_t>), kMost<std::int64_t>);
  EXPECT_EQ(cast_one<std::int32_t>(kLeast<std::int64_t>), kLeast<std::int32_t>);
  EXPECT_EQ(cast_one<std::int64_t>(kLeast<std::int8_t>), -128);
  EXPECT_EQ(cast_one<std::uint8_t>(-1), 0);
}

TEST(Cast, BoolAndComplex) {
  using Complex = std::complex<double>;
  EXPECT_EQ(cast_one<BoolByte>(0x1p-1074), BoolByte::kTrue);
  EXPECT_EQ(cast_one<BoolByte>(NAN), BoolByte::kTrue);
  EXPECT_EQ(cast_one<BoolByte>(256), BoolByte::kTrue);
  EXPECT_EQ(cast_one<BoolByte>(-0.0), BoolByte::kFalse);
  EXPECT_EQ(cast_one<int>(BoolByte{7}), 1);
  EXPECT_EQ(cast_one<float>(Complex(1.5, 9)), 1.5F);
  EXPECT_EQ(cast_one<Complex>(-3), Complex(-3, 0));
  EXPECT_EQ(cast_one<Complex>(Complex(1, 2)), Complex(1, 2));
}

TEST(Cast, RoundsOnlyOnce) {
  // Each lies just above a tie that a detour through the wider type would round it onto.
  EXPECT_EQ(cast_one<FloatBits<DType::F16>>(1 + 0x1p-11 + 0x1p-40).bits, 0x3C01);
  EXPECT_EQ(cast_one<float>((std::int64_t{1} << 60) + (std::int64_t{1} << 36) + 1), 0x1.000002p60F);
}

TEST(Cast, OverflowGivesInfinityOrNan) {
  EXPECT_EQ(cast_one<FloatBits<DType::F16>>(65519.0).bits, 0x7BFF);
  EXPECT_EQ(cast_one<FloatBits<DType::F16>>(65520.0).bits, 0x7C00);
  EXPECT_EQ(cast_one<FloatBits<DType::F8_E4M3>>(-464.0).bits, 0xFE);
  EXPECT_EQ(cast_one<FloatBits<DType::F8_E4M3>>(465.0).bits, 0x7F);
  EXPECT_EQ(cast_one<FloatBits<DType::F8_E8M0>>(0.25).bits, 125);
  EXPECT_EQ(cast_one<FloatBits<DType::F8_E8M0>>(-1.0).bits, 255);
}

TEST(Cast, TheFnuzTypesHaveOneZeroAndOneNan) {
  using E4 = FloatBits<DType::F8_E4M3FNUZ>;
  using E5 = FloatBits<DType::F8_E5M2FNUZ>;
  EXPECT_EQ(cast_one<double>(E4{0x7F}), 240);
  EXPECT_EQ(cast_one<double>(E4{0x81}), -0x1p-10);
  EXPECT_EQ(cast_one<double>(E5{0x7F}), 57344);
  EXPECT_EQ(cast_one<double>(E5{0x01}), 0x1p-17);
  EXPECT_TRUE(std::isnan(cast_one<float>(E5{0x80})));
  EXPECT_EQ(cast_one<E4>(-1e-9).bits, 0);
  EXPECT_EQ(cast_one<E4>(-247.0).bits, 0xFF);
  EXPECT_EQ(cast_one<E4>(248.0).bits, 0x80);
}

TEST(Cast, AgreesWithTheProcessor) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 3000; ++i) {
    const auto integer = static_cast<std::int64_t>(random()) >> (i % 64);
    ASSERT_EQ(cast_one<double>(integer), static_cast<double>(integer));
    ASSERT_EQ(cast_one<float>(integer), static_cast<float>(integer));
    const double real = std::ldexp(static_cast<double>(integer), i % 260 - 200);
    ASSERT_EQ(cast_one<float>(real), static_cast<float>(real)) << real;
    ASSERT_EQ(cast_one<double>(static_cast<float>(real)), static_cast<float>(real));
  }
}

TEST(Cast, IgnoresTheRoundingMode) {
  std::fesetround(FE_UPWARD);
  const auto rounded = cast_one<float>(1 + 0x1p-30);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounded, 1.0F);
}

TEST(Cast, EveryPairOfTypesWorksUnalignedAndPastOneBatch) {
  const std::vector<double> ones(100, 1.0);
  const auto through = [&](DType from, std::span<const std::byte> source, DType to) {
    std::vector<std::byte> target(1 + ones.size() * block_bytes(to));
    cast(from, source, to, std::span(target).subspan(1));
    return target;
  };
  const std::span start = std::as_bytes(std::span(ones));
  for (const TypeInfo& from : kAllTypes) {
    for (const TypeInfo& to : kAllTypes) {
      if (!is_plain(from.type) || !is_plain(to.type)) continue;
      const auto first = through(DType::F64, start, from.type);
      const auto second = through(from.type, std::span(first).subspan(1), to.type);
      const auto last = through(to.type, std::span(second).subspan(1), DType::F64);
      EXPECT_TRUE(std::ranges::equal(std::span(last).subspan(1), start)) << from.name << to.name;
    }
  }
}

TEST(Cast, RefusesBlocksAndWrongSizes) {
  std::array<std::byte, 34> bytes{};
  EXPECT_TRUE(test::throws(ErrorCode::kTypeMismatch, "Q8_0",
                           [&] { cast(DType::Q8_0, bytes, DType::I8, bytes); }));
  EXPECT_TRUE(test::throws(ErrorCode::kSizeMismatch, "34 bytes",
                           [&] { cast(DType::I16, bytes, DType::I8, bytes); }));
}

}  // namespace
}  // namespace quantmill
