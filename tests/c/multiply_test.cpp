#include "quant/products.h"
#include "quantmill/quantmill.h"

namespace quantmill::test {
namespace {

class CProducts : public testing::Test {
 protected:
  static constexpr auto kType = static_cast<std::int32_t>(DType::Q6_K);

  Random random_{51};
  WeightMatrix matrix_{DType::Q6_K,
                       encoded(DType::Q6_K, random_.weights(std::size_t{9} * 512), 512), 512};
  const void* blocks_ = matrix_.blocks.data();
  Floats inputs_ = random_.weights(std::size_t{5} * 512);
  Floats outputs_ = Floats(45);
};

TEST_F(CProducts, GiveTheBitsOfTheCppCall) {
  const Floats expected = matrix_.times(inputs_);
  const auto take = [&] { return std::exchange(outputs_, Floats(45)); };
  ASSERT_EQ(qm_multiply(kType, blocks_, 9, 512, inputs_.data(), 5, outputs_.data()), QM_OK);
  EXPECT_TRUE(same_bits(take(), expected));
  ASSERT_EQ(qm_multiply_parallel(kType, blocks_, 9, 512, inputs_.data(), 5, outputs_.data(), 2),
            QM_OK);
  EXPECT_TRUE(same_bits(take(), expected));

  std::size_t size = 0;
  ASSERT_EQ(qm_inputs_size(5, 512, &size), QM_OK);
  Blocks storage(size + 1);
  const qm_inputs* prepared = nullptr;
  ASSERT_EQ(qm_inputs_prepare(inputs_.data(), 5, 512, &storage[1], size, &prepared), QM_OK);
  ASSERT_EQ(qm_multiply_rows(kType, blocks_, 9, 512, 4, 5, prepared, outputs_.data()), QM_OK);
  EXPECT_EQ(outputs_[3], 0);
  ASSERT_EQ(qm_multiply_rows(kType, blocks_, 9, 512, 0, 4, prepared, outputs_.data()), QM_OK);
  EXPECT_TRUE(same_bits(take(), expected));

  EXPECT_EQ(qm_multiply_rows(kType, blocks_, 9, 512, 5, 5, prepared, outputs_.data()),
            QM_OUT_OF_RANGE);
  EXPECT_EQ(qm_multiply_rows(kType, blocks_, 9, 512, -1, 1, prepared, outputs_.data()),
            QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply_rows(kType, blocks_, 9, 256, 0, 9, prepared, outputs_.data()),
            QM_SIZE_MISMATCH);
  for (const std::size_t less : {size - 1, std::size_t{3}}) {
    EXPECT_EQ(qm_inputs_prepare(inputs_.data(), 5, 512, storage.data(), less, &prepared),
              QM_SIZE_MISMATCH);
    EXPECT_EQ(prepared, nullptr);
  }
}

TEST_F(CProducts, RefuseBadArguments) {
  const float* in = inputs_.data();
  float* out = outputs_.data();
  EXPECT_EQ(qm_multiply(4, blocks_, 9, 512, in, 5, out), QM_UNKNOWN_TYPE);
  EXPECT_EQ(qm_multiply(static_cast<std::int32_t>(DType::I8), blocks_, 1, 512, in, 5, out),
            QM_TYPE_MISMATCH);
  EXPECT_EQ(qm_multiply(kType, blocks_, 9, 500, in, 5, out), QM_BAD_SHAPE);
  EXPECT_EQ(qm_multiply(kType, blocks_, -9, 512, in, 5, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, blocks_, 9, 512, in, -5, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, blocks_, 1LL << 40, 512, in, 1LL << 40, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, nullptr, 9, 512, in, 5, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, blocks_, 9, 512, nullptr, 5, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, blocks_, 9, 512, in, 5, nullptr), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply_rows(kType, blocks_, 9, 512, 0, 9, nullptr, out), QM_INVALID_ARGUMENT);
  EXPECT_EQ(qm_multiply(kType, blocks_, 9, 512, nullptr, 0, nullptr), QM_OK);
  EXPECT_EQ(qm_multiply(kType, nullptr, 0, 512, in, 5, nullptr), QM_OK);
}

}  // namespace
}  // namespace quantmill::test
