#include <algorithm>
#include <cfenv>
#include <limits>

#include "quant/correlated.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

float largest_value(DType type) {
  return type == DType::NVFP4 ? 2688.0F : type == DType::Q8_1 ? 2000.0F : 65504.0F;
}

class Encode : public testing::TestWithParam<DType> {};

TEST_P(Encode, AwkwardInputGivesValidBlocksAndTheSameBytesOnEveryIsa) {
  const Floats x = awkward_rows(largest_value(GetParam()));
  for (const Floats& importance : awkward_importances()) {
    const Blocks blocks = encoded(GetParam(), x, 256, {importance});
    EXPECT_TRUE(all_finite(GetParam(), blocks));
    const Floats y = decoded(GetParam(), blocks);
    const float limit = GetParam() == DType::Q8_K ? 65505 : 65504;
    EXPECT_TRUE(std::ranges::all_of(y, [&](float value) { return std::abs(value) <= limit; }));
    for_each_isa([&] { EXPECT_TRUE(encoded(GetParam(), x, 256, {importance}) == blocks); });
  }
}

TEST_P(Encode, NoAwkwardRowIsWorseThanZeros) {
  const Floats x = awkward_rows(largest_value(GetParam()));
  const Floats y = decoded(GetParam(), encoded(GetParam(), x, 256));
  for (std::size_t at = 0; at < x.size(); at += 256) {
    Distortion row;
    row.add(std::span(x).subspan(at, 256), std::span(y).subspan(at, 256));
    EXPECT_LE(row.relative_error(), 1) << "row " << at / 256;
  }
}

TEST_P(Encode, NoMagnitudeIsWorseThanZeros) {
  constexpr std::size_t kRow = 512;
  Random random(9);
  Floats x;
  // Densest near the least binary16 number, 6e-8. Every other row lies to one side of zero.
  for (double size = 1e-30; size<10; size *= size> 1e-10 && size < 1e-5 ? 1.25 : 30) {
    for (const float mean : {0.0F, 2 * random.weight()}) {
      for (const float value : random.weights(kRow, 1)) {
        x.push_back(static_cast<float>(size) * (value + mean));
      }
    }
  }
  const Floats importance = random.importance(kRow);
  const ChainedInputs inputs(kRow, kRow);
  const Feedback feedback = inputs.feedback();
  for (const Effort effort : {Effort::kFast, Effort::kNormal, Effort::kBest}) {
    const auto result = [&](const EncodeOptions& options) {
      return decoded(GetParam(), encoded(GetParam(), x, kRow, options));
    };
    const Floats plain = result({{}, effort});
    const Floats weighted = result({importance, effort});
    const Floats fed_back = result({{}, effort, &feedback});
    for (std::size_t at = 0; at < x.size(); at += kRow) {
      const auto row = [&](const Floats& all) { return Floats(&all[at], &all[at] + kRow); };
      SCOPED_TRACE(testing::Message() << effort_name(effort) << ", a row that starts " << x[at]);
      EXPECT_LE(error_of(row(x), row(plain)), 1);
      EXPECT_LE(error_of(row(x), row(weighted), importance), 1);
      if (!takes_feedback(GetParam())) continue;
      EXPECT_LE(inputs.output_error(row(x), row(fed_back)),
                inputs.output_error(row(x), Floats(kRow)));
    }
  }
}

TEST_P(Encode, ConstantRowsComeBackClosely) {
  for (const float constant : {0.5F, -0.75F, 0.012F, -96.0F}) {
    const Floats x(256, constant);
    EXPECT_LT(error_of(x, decoded(GetParam(), encoded(GetParam(), x, 256))), 0.04) << constant;
  }
}

TEST_P(Encode, ZerosGiveZeroBytes) {
  const Blocks blocks = encoded(GetParam(), Floats(256, -0.0F), 256);
  EXPECT_TRUE(blocks == Blocks(blocks.size()));
}

TEST_P(Encode, ImportanceThatIsZeroEverywhereIsLikeEqualImportance) {
  const Floats x = Random(1).weights(1024);
  const Floats zeros(512, 0.0F);
  const Floats ones(512, 1.0F);
  EXPECT_TRUE(encoded(GetParam(), x, 512, {zeros}) == encoded(GetParam(), x, 512, {ones}));
}

TEST_P(Encode, ColumnsOfUnknownImportanceAreNotNeglected) {
  Random random(2);
  const Floats x = random.weights(std::size_t{16} * 256);
  Floats importance(256, 0.0F);
  std::fill_n(importance.begin(), 8, 1e6F);
  const double plain = error_of(x, decoded(GetParam(), encoded(GetParam(), x, 256)));
  EXPECT_LT(error_of(x, decoded(GetParam(), encoded(GetParam(), x, 256, {importance}))),
            1.05 * plain);
}

TEST_P(Encode, ABlockDoesNotDependOnItsNeighbours) {
  Random random(3);
  constexpr std::size_t kRow = 768;
  Floats x = awkward_rows(largest_value(GetParam()));
  x.resize(x.size() / kRow * kRow);
  const Floats importance = random.importance(kRow);
  const Blocks whole = encoded(GetParam(), x, kRow, {importance});
  Blocks rows(whole.size());
  const std::size_t row_bytes = byte_size(GetParam(), kRow);
  for (std::size_t row = 0; row < x.size() / kRow; ++row) {
    encode(GetParam(), std::span(x).subspan(row * kRow, kRow), kRow,
           std::span(rows).subspan(row * row_bytes, row_bytes), {importance});
  }
  EXPECT_TRUE(rows == whole);
}

TEST_P(Encode, IgnoresTheRoundingMode) {
  const Floats x = Random(4).weights(1024);
  const Blocks expected = encoded(GetParam(), x, 256);
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  const Blocks blocks = encoded(GetParam(), x, 256);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(blocks == expected);
}

TEST_P(Encode, RefusesWhatItCannotHold) {
  for_each_isa([&] {
    Floats x = Random(5).weights(std::size_t{17} * 256);
    const auto run = [&] { encoded(GetParam(), x, 256); };
    x.back() = std::numeric_limits<float>::quiet_NaN();
    EXPECT_TRUE(throws(ErrorCode::kNotFinite, "NaN", run));
    x.back() = -std::numeric_limits<float>::infinity();
    EXPECT_TRUE(throws(ErrorCode::kNotFinite, "infinite", run));
    x.back() = GetParam() == DType::Q8_K ? std::numeric_limits<float>::max() : -65520;
    EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, type_name(GetParam()), run));
  });
}

INSTANTIATE_TEST_SUITE_P(Types, Encode, testing::ValuesIn(block_types()), name_of_param);

TEST(EncodeErrors, ImportanceMustSuitTheRows) {
  const Floats x(64, 1.0F);
  Floats importance(32, 1.0F);
  EXPECT_TRUE(throws(ErrorCode::kSizeMismatch, "a row has 64",
                     [&] { encoded(DType::Q4_0, x, 64, {importance}); }));
  for (const float bad : {-1.0F, std::nanf(""), std::numeric_limits<float>::infinity()}) {
    importance[31] = bad;
    EXPECT_TRUE(throws(ErrorCode::kInvalidArgument, "importance",
                       [&] { encoded(DType::Q4_0, x, 32, {importance}); }));
  }
  EXPECT_TRUE(throws(ErrorCode::kSizeMismatch, "whole rows", [&] { encoded(DType::Q4_0, x, 96); }));
}

TEST(EncodeActivations, SumsMatchTheCodes) {
  const Floats x = Random(6).weights(256);
  const Blocks k = encoded(DType::Q8_K, x, 256);
  for (std::size_t j = 0; j < 16; ++j) {
    int sum = 0;
    for (std::size_t i = 0; i < 16; ++i) sum += static_cast<std::int8_t>(k[4 + 16 * j + i]);
    std::int16_t stored = 0;
    std::memcpy(&stored, &k[260 + 2 * j], 2);
    EXPECT_EQ(stored, sum);
  }
  const Blocks one = encoded(DType::Q8_1, x, 256);
  const Floats y = decoded(DType::Q8_1, one);
  float sum = 0;
  for (std::size_t i = 0; i < 32; ++i) sum += y[i];
  EXPECT_NEAR(decoded(DType::F16, std::span(one).subspan(2, 2))[0], sum, std::abs(sum) / 2048);
  EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "Q8_1",
                     [] { encoded(DType::Q8_1, Floats(32, 3000.0F), 32); }));
}

TEST(EncodeCodes, AvoidsWhatSomeRunnersMisread) {
  const auto each_byte = [](DType type, std::size_t first, std::size_t end, const auto& is_fine) {
    const Blocks blocks = encoded(type, awkward_rows(largest_value(type)), 256);
    for (std::size_t at = 0; at < blocks.size(); ++at) {
      const std::size_t place = at % block_bytes(type);
      if (place < first || place >= end) continue;
      ASSERT_TRUE(is_fine(static_cast<unsigned>(blocks[at]))) << type_name(type) << " byte " << at;
    }
  };
  each_byte(DType::Q8_0, 2, 34, [](unsigned byte) { return byte != 0x80; });
  each_byte(DType::TQ2_0, 0, 64, [](unsigned byte) { return (byte & byte >> 1 & 0x55) == 0; });
  each_byte(DType::TQ1_0, 0, 52,
            [](unsigned byte) { return (byte * 243 / 256 * 256 + 242) / 243 == byte; });
  each_byte(DType::NVFP4, 0, 4, [](unsigned byte) { return byte <= 0x7E; });
  each_byte(DType::MXFP4, 0, 1, [](unsigned byte) { return byte <= 252; });
}

}  // namespace
}  // namespace quantmill::test
