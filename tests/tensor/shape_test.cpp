#include "quantmill/tensor/shape.h"

#include "support/errors.h"

namespace quantmill {
namespace {

TEST(Shape, CountsRowsThroughAllOuterDimensions) {
  const Shape shape{2, 3, 256};
  EXPECT_EQ(shape.rows(), 6U);
  EXPECT_EQ(shape.elements(), 1536U);
  EXPECT_EQ(byte_size(DType::Q4_K, shape), 6U * 144);
  EXPECT_EQ(Shape().elements(), 1U);
}

TEST(Shape, RefusesOverflowEvenBesideAZero) {
  constexpr std::uint64_t kBig = std::uint64_t{1} << 32;
  EXPECT_TRUE(test::throws(ErrorCode::kBadShape, "overflows", [] { Shape({kBig, kBig}); }));
  EXPECT_TRUE(test::throws(ErrorCode::kBadShape, "overflows", [] { Shape({0, kBig, kBig}); }));
  EXPECT_TRUE(test::throws(ErrorCode::kBadShape, "overflows", [] {
    byte_size(DType::F64, Shape{kBig, kBig / 4});
  }));
}

TEST(Shape, QuantizedRowsAreWholeBlocks) {
  EXPECT_TRUE(test::throws(ErrorCode::kBadShape, "block of 256", [] {
    byte_size(DType::Q4_K, Shape{2, 128});
  }));
}

}  // namespace
}  // namespace quantmill
