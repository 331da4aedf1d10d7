#include "quantmill/tensor/tensor.h"

#include "support/errors.h"

namespace quantmill {
namespace {

Tensor one_to_six() { return Tensor::from_values({2, 3}, std::array{1, 2, 3, 4, 5, 6}); }

TEST(Tensor, IsMadeOfTypedValuesOrZeros) {
  EXPECT_EQ(one_to_six().type(), DType::I32);
  EXPECT_EQ(one_to_six().values<int>()[5], 6);
  EXPECT_EQ(Tensor::zeros(DType::F64, {2}), Tensor::from_values({2}, std::vector{0.0, 0.0}));
  EXPECT_NE(Tensor::zeros(DType::I32, {2}), Tensor::zeros(DType::F32, {2}));
  EXPECT_EQ(Tensor::zeros(DType::F6_E2M3, {2, 2}).bytes().size(), 3U);
  EXPECT_TRUE(test::throws(ErrorCode::kSizeMismatch, "has 12 bytes, not 8", [] {
    Tensor::from_values({3}, std::array{1.0F, 2.0F});
  }));
}

TEST(Tensor, ViewsShareTheBytes) {
  const Tensor tensor = one_to_six();
  const int* first = tensor.values<int>().data();
  EXPECT_EQ(tensor.reshape({3, 2}).values<int>().data(), first);
  EXPECT_EQ(tensor.reshape({3, 2}).get({1, 0}), 3);
  EXPECT_EQ(tensor.rows(1, 1).values<int>().data(), first + 3);
  EXPECT_EQ(tensor[1][2].get({}), 6);
  EXPECT_TRUE(test::throws(ErrorCode::kOutOfRange, "row 1", [&] { tensor.rows(1, 2); }));
  EXPECT_TRUE(test::throws(ErrorCode::kOutOfRange, "index 2", [&] { tensor[2]; }));
  EXPECT_TRUE(test::throws(ErrorCode::kTypeMismatch, "as F32", [&] { tensor.values<float>(); }));
}

TEST(Tensor, ReshapeKeepsTheCountAndWholeBlocks) {
  EXPECT_TRUE(
      test::throws(ErrorCode::kSizeMismatch, "6 elements", [] { one_to_six().reshape({5}); }));
  EXPECT_TRUE(test::throws(ErrorCode::kBadShape, "block of 32", [] {
    Tensor::zeros(DType::Q8_0, {64}).reshape({4, 16});
  }));
}

TEST(Tensor, CopiesOnTheFirstWriteOnly) {
  const Tensor original = one_to_six();
  Tensor copy = original;
  copy.set({0, 1}, -7.9);
  const std::byte* own = copy.bytes().data();
  copy.writable_values<int>()[0] = 9;
  EXPECT_EQ(copy.bytes().data(), own);
  EXPECT_EQ(copy, Tensor::from_values({2, 3}, std::array{9, -7, 3, 4, 5, 6}));
  EXPECT_EQ(original, one_to_six());

  const Tensor view = copy[0];
  copy.set({0, 0}, 0);
  EXPECT_EQ(view.get({0}), 9);
}

TEST(Tensor, NeverWritesToBorrowedMemory) {
  std::array<float, 1> theirs{1};
  Tensor tensor(DType::F32, {}, Bytes::borrow(std::as_writable_bytes(std::span(theirs)), nullptr));
  tensor.set({}, 2);
  EXPECT_EQ(theirs[0], 1);
  EXPECT_EQ(tensor.get({}), 2);
}

TEST(Tensor, ChecksEveryIndex) {
  Tensor tensor = one_to_six();
  EXPECT_TRUE(test::throws(ErrorCode::kOutOfRange, "[0, 3]", [&] { tensor.get({0, 3}); }));
  EXPECT_TRUE(test::throws(ErrorCode::kOutOfRange, "[1]", [&] { tensor.set({1}, 0); }));
  EXPECT_TRUE(
      test::throws(ErrorCode::kTypeMismatch, "F4", [] { Tensor::zeros(DType::F4, {2}).get({0}); }));
}

TEST(Tensor, UnalignedElementsCanBeReadAndWrittenButNotViewed) {
  Tensor tensor(DType::F32, {1}, Bytes(std::vector<std::byte>(5)).slice(1, 4));
  tensor.set({0}, 1.5);
  EXPECT_EQ(tensor.get({0}), 1.5);
  EXPECT_TRUE(test::throws(ErrorCode::kUnsupported, "aligned", [&] { tensor.values<float>(); }));
  EXPECT_EQ(tensor.writable_values<float>()[0], 1.5F);
}

TEST(Types, AreFoundByNameAndByGgufId) {
  for (const TypeInfo& info : kAllTypes) {
    EXPECT_EQ(type_from_name(info.name), info.type);
    EXPECT_EQ(type_from_gguf_id(static_cast<int>(info.type)).has_value(), is_gguf_type(info.type));
  }
  EXPECT_EQ(type_from_name("iq4_xs"), DType::IQ4_XS);
  EXPECT_EQ(type_from_name("Q4"), std::nullopt);
  EXPECT_EQ(type_from_gguf_id(4), std::nullopt);
}

}  // namespace
}  // namespace quantmill
