#include "quantmill/tensor/sum.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "support/errors.h"

namespace quantmill {
namespace {

template <class T = double>
Tensor list_of(const std::vector<T>& values) {
  return Tensor::from_values({values.size()}, values);
}

TEST(Sum, IsExactUntilTheLastRounding) {
  EXPECT_EQ(sum(list_of({1e300, 1, -1e300})), 1);
  EXPECT_EQ(sum(list_of({1, 0x1p-53})), 1);
  EXPECT_EQ(sum(list_of({-1, -0x1p-53, -0x1p-1074})), -1 - 0x1p-52);
  EXPECT_EQ(sum(list_of({DBL_MAX, DBL_MAX, -DBL_MAX})), DBL_MAX);
  EXPECT_EQ(sum(list_of({DBL_MAX, DBL_MAX})), INFINITY);
  EXPECT_EQ(sum(list_of<std::int64_t>({INT64_MAX, INT64_MIN})), -1);
  EXPECT_EQ(sum(list_of<std::uint64_t>({UINT64_MAX, 1})), 0x1p64);
  EXPECT_EQ(sum(Tensor()), 0);
}

TEST(Sum, MeanIsRoundedOnce) {
  EXPECT_EQ(mean(list_of({DBL_MAX, DBL_MAX})), DBL_MAX);
  EXPECT_EQ(mean(list_of({0.1, 0.1, 0.1})), 0.1);
  EXPECT_EQ(mean(list_of({-1, 0, 0})), -1.0 / 3);
  EXPECT_EQ(mean(list_of({0x1p-1074, 0})), 0);
  EXPECT_EQ(mean(list_of({0x1p-1074, 0x1p-1074, 0})), 0x1p-1074);
  EXPECT_TRUE(std::isnan(mean(Tensor())));
}

TEST(Sum, FollowsIeeeForInfinityAndNan) {
  EXPECT_EQ(sum(list_of({1, -INFINITY})), -INFINITY);
  EXPECT_TRUE(std::isnan(sum(list_of({INFINITY, -INFINITY}))));
  EXPECT_TRUE(std::isnan(mean(list_of({1, NAN}))));
}

TEST(Sum, DependsOnNeitherOrderNorDivisionOfWork) {
  std::mt19937 random(2);
  std::vector<float> values{0.75F};
  for (int i = 0; i < 500; ++i) {
    values.push_back(std::ldexp(static_cast<float>(random()), i % 200 - 120));
    values.push_back(-values.back());
  }
  for (const std::uint64_t parts : {1, 7, 11, 143}) {
    std::shuffle(values.begin(), values.end(), random);
    const Tensor rows = list_of(values).reshape({parts, values.size() / parts});
    ExactSum total;
    for (std::uint64_t i = 0; i < parts; ++i) {
      ExactSum part;
      part.add(rows[i]);
      total.merge(part);
    }
    EXPECT_EQ(total.sum(), 0.75);
    EXPECT_EQ(total.mean(), 0.75 / 1001);
  }
}

TEST(Sum, RefusesBlocks) {
  EXPECT_TRUE(test::throws(ErrorCode::kTypeMismatch, "Q4_0",
                           [] { sum(Tensor::zeros(DType::Q4_0, {32})); }));
}

}  // namespace
}  // namespace quantmill
