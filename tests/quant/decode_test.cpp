#include <cfenv>

#include "quant/samples.h"
#include "quantmill/gguf/model.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

class Decode : public testing::TestWithParam<DType> {
 protected:
  static Tensor known(const char* suffix) {
    const std::string file = GetParam() == DType::Q2_0 ? "decode-q2_0.gguf" : "decode.gguf";
    return Model::open(QUANTMILL_DATA_DIR "/vectors/" + file)
        .tensor(std::string(type_name(GetParam())) + suffix);
  }

  static Floats known_values() {
    const Tensor tensor = known(".values");
    return {tensor.values<float>().begin(), tensor.values<float>().end()};
  }
};

TEST_P(Decode, MatchesTheKnownValuesBitForBit) {
  const Tensor blocks = known(".blocks");
  ASSERT_EQ(blocks.shape().elements(), 20U * 512);
  for_each_isa([&] {
    EXPECT_TRUE(same_bits(decoded(GetParam(), blocks.bytes().span()), known_values()));
    EXPECT_TRUE(all_finite(GetParam(), blocks.bytes().span()));
  });
}

TEST_P(Decode, TakesOneBlockAtAnOddAddressAndReadsNothingElse) {
  const Tensor blocks = known(".blocks");
  Blocks odd(1 + block_bytes(GetParam()));
  std::memcpy(&odd[1], blocks.bytes().data(), odd.size() - 1);
  Floats expected = known_values();
  expected.resize(block_values(GetParam()));
  for_each_isa(
      [&] { EXPECT_TRUE(same_bits(decoded(GetParam(), std::span(odd).subspan(1)), expected)); });
}

TEST_P(Decode, IgnoresAndKeepsTheRoundingMode) {
  const Tensor blocks = known(".blocks");
  ASSERT_EQ(std::fesetround(FE_DOWNWARD), 0);
  const Floats values = decoded(GetParam(), blocks.bytes().span());
  volatile float tiny = 1e-20F;
  const volatile float difference = 1 - tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_LT(difference, 1);
  EXPECT_TRUE(same_bits(values, known_values()));
}

TEST_P(Decode, NoticesAScaleThatIsNotFinite) {
  Blocks blocks(3 * block_bytes(GetParam()));
  EXPECT_TRUE(all_finite(GetParam(), blocks));
  std::memset(&blocks[2 * block_bytes(GetParam())], 0xFF, block_bytes(GetParam()));
  // Every NVFP4 scale byte is a number.
  for_each_isa([&] { EXPECT_EQ(all_finite(GetParam(), blocks), GetParam() == DType::NVFP4); });
}

std::vector<DType> types_with_vectors() {
  std::vector<DType> types = block_types();
  types.insert(types.end(), {DType::F16, DType::BF16});
  return types;
}

INSTANTIATE_TEST_SUITE_P(Types, Decode, testing::ValuesIn(types_with_vectors()), name_of_param);

TEST(DecodeLarge, StreamsTheSameValuesToAnyAlignment) {
  constexpr std::size_t kRow = 37 * std::size_t{32};
  constexpr std::size_t kRows = (std::size_t{16} << 20) / kRow + 2;
  const Blocks row = encoded(DType::Q8_0, Random(1).weights(kRow), kRow);
  const Floats expected = decoded(DType::Q8_0, row);
  Blocks blocks(kRows * row.size());
  for (std::size_t k = 0; k < kRows; ++k)
    std::memcpy(&blocks[k * row.size()], row.data(), row.size());
  Floats values(kRows * kRow + 8);
  decode(DType::Q8_0, blocks, std::span(values).subspan(3, kRows * kRow));
  for (std::size_t k = 0; k < kRows; ++k) {
    const float* first = &values[3 + k * kRow];
    ASSERT_TRUE(same_bits(Floats(first, first + kRow), expected)) << k;
  }
  EXPECT_EQ(values[2], 0);
  EXPECT_EQ(values[3 + kRows * kRow], 0);
}

TEST(DecodeErrors, BuffersMustFit) {
  Floats values(64);
  EXPECT_TRUE(throws(ErrorCode::kSizeMismatch, "take 36 bytes, not 18",
                     [&] { decode(DType::Q4_0, Blocks(18), values); }));
  EXPECT_TRUE(throws(ErrorCode::kBadShape, "block of 256",
                     [&] { decode(DType::Q4_K, Blocks(144), values); }));
  EXPECT_TRUE(
      throws(ErrorCode::kUnknownType, "F4", [&] { decode(DType::F4, Blocks(32), values); }));
}

TEST(Isa, OneThatIsNotAvailableIsAnError) {
  EXPECT_TRUE(throws(ErrorCode::kUnsupported, "which has baseline", [] { select_isa("mmx"); }));
  select_isa("BASELINE");
  EXPECT_EQ(active_isa(), "baseline");
  select_isa(available_isas().back());
}

}  // namespace
}  // namespace quantmill::test
