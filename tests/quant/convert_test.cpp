#include "quantmill/quant/convert.h"

#include "quant/samples.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

Blocks bytes_of(const Tensor& tensor) {
  return {tensor.bytes().span().begin(), tensor.bytes().span().end()};
}

TEST(Convert, EqualsEncodingWhateverTheThreads) {
  Random random(21);
  constexpr std::size_t kRow = 1280;
  const Tensor source =
      convert(Tensor::from_values({150, kRow}, random.weights(150 * kRow)), DType::BF16);
  const Floats importance = random.importance(kRow);
  const Blocks expected =
      encoded(DType::Q4_K, decoded(DType::BF16, source.bytes().span()), kRow, {importance});
  for (const int threads : {1, 2, 5}) {
    EXPECT_TRUE(bytes_of(convert(source, DType::Q4_K, {importance}, threads)) == expected);
  }
}

TEST(Convert, EachExpertHasItsOwnImportance) {
  Random random(22);
  const Tensor stack = Tensor::from_values({3, 5, 64}, random.weights(std::size_t{3} * 5 * 64));
  const Floats importance = random.importance(std::size_t{3} * 64);
  const Tensor result = convert(stack, DType::Q4_0, {importance});
  for (std::size_t expert = 0; expert < 3; ++expert) {
    const auto own = std::span(importance).subspan(expert * 64, 64);
    EXPECT_TRUE(result[expert] == convert(stack[expert], DType::Q4_0, {own}));
  }
}

TEST(Convert, GoesBetweenAnyTwoGgufTypes) {
  // One magnitude, which every type holds at least roughly.
  Floats x(512);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = i < 256 ? 96 : -96;
  const Tensor original = Tensor::from_values({2, 256}, x);
  for (const TypeInfo& from : kGgufTypes) {
    const Tensor source = convert(original, from.type);
    for (const TypeInfo& to : kGgufTypes) {
      EXPECT_LT(error_of(x, decoded(to.type, convert(source, to.type).bytes().span())), 0.04)
          << from.name << " to " << to.name;
    }
  }
}

TEST(Convert, PlainTypesSkipTheDetourThroughFloats) {
  const std::vector<std::int64_t> large = {(1 << 24) + 1, -5};
  EXPECT_EQ(convert(Tensor::from_values({2}, large), DType::I32).values<std::int32_t>()[0],
            (1 << 24) + 1);
  const Tensor huge = Tensor::from_values({1}, std::vector<double>{1e300});
  for (const DType type : {DType::F16, DType::F32}) {
    EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, type_name(type), [&] { convert(huge, type); }));
  }
}

TEST(Convert, ReportsTheEarliestBadValue) {
  Floats x = Random(23).weights(std::size_t{1024} * 256);
  x[70000] = 1e9;
  x.back() = std::nanf("");
  const Tensor source = Tensor::from_values({1024, 256}, x);
  EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "1000000000",
                     [&] { convert(source, DType::Q8_0, {}, 4); }));
}

TEST(Convert, KeepsEmptyTensorsAndScalars) {
  EXPECT_EQ(convert(Tensor::zeros(DType::F32, {0, 256}), DType::Q4_K).shape(), Shape({0, 256}));
  EXPECT_EQ(convert(Tensor::from_values({}, Floats{1.5}), DType::F16).get({}), 1.5);
}

TEST(Distortion, WeighsEachColumn) {
  Distortion distortion;
  distortion.add(Floats{1, 2, 3, 4}, Floats{1, 1, 5, 4}, Floats{1, 3});
  EXPECT_EQ(distortion.count, 4U);
  EXPECT_EQ(distortion.squared_error, 3 + 4);
  EXPECT_EQ(distortion.squared_signal, 1 + 12 + 9 + 48);
  EXPECT_EQ(distortion.correlation, 1 + 6 + 15 + 48);
  EXPECT_EQ(distortion.max_error, 2);
}

}  // namespace
}  // namespace quantmill::test
