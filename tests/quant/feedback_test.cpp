#include <algorithm>

#include "quant/correlated.h"
#include "quantmill/quant/convert.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

class WithFeedback : public testing::TestWithParam<DType> {};

TEST_P(WithFeedback, LowersTheErrorOfTheOutput) {
  constexpr std::size_t kRow = 768;
  const ChainedInputs inputs(kRow, 512);
  const Feedback feedback = inputs.feedback();
  const Floats x = Random(41).weights(19 * kRow);
  const auto error_with = [&](const EncodeOptions& options) {
    return inputs.output_error(x, decoded(GetParam(), encoded(GetParam(), x, kRow, options)));
  };
  // The ideal is 1 − 0.8² of the error. Coarse types clip the moved values, and codebooks round
  // several at once, so they gain less.
  const bool is_grid = type_name(GetParam()).starts_with("IQ") && bits_per_value(GetParam()) < 4;
  EXPECT_LT(error_with({.feedback = &feedback}), (is_grid ? 0.9 : 0.6) * error_with({}));
}

TEST_P(WithFeedback, AwkwardInputGivesValidBlocksAndTheSameBytesOnEveryIsa) {
  const ChainedInputs inputs(256, 256);
  const Feedback feedback = inputs.feedback();
  const Floats x = awkward_rows(65504);
  const Blocks blocks = encoded(GetParam(), x, 256, {.feedback = &feedback});
  EXPECT_TRUE(std::ranges::all_of(decoded(GetParam(), blocks),
                                  [](float value) { return std::abs(value) <= 65504; }));
  for_each_isa(
      [&] { EXPECT_TRUE(encoded(GetParam(), x, 256, {.feedback = &feedback}) == blocks); });
}

TEST_P(WithFeedback, WildFactorsStillGiveValidBlocks) {
  const ChainedInputs inputs(512, 512);
  Feedback feedback = inputs.feedback();
  const Floats wild = Random(42).weights(feedback.carry.size(), 1e30F);
  feedback.carry = wild;
  const Floats x = Random(43).weights(1024);
  for_each_isa([&] {
    EXPECT_TRUE(all_finite(GetParam(), encoded(GetParam(), x, 512, {.feedback = &feedback})));
  });
}

std::vector<DType> feedback_types() {
  std::vector<DType> types = weight_types();
  std::erase_if(types, [](DType type) { return !takes_feedback(type); });
  return types;
}

INSTANTIATE_TEST_SUITE_P(Types, WithFeedback, testing::ValuesIn(feedback_types()), name_of_param);

TEST(FeedbackRows, NeedNotBeMultiplesOf256AndMayGoToAnyThread) {
  constexpr std::size_t kRow = 576;
  const ChainedInputs inputs(kRow, 256);
  const Feedback feedback = inputs.feedback();
  const Floats x = Random(44).weights(150 * kRow);
  const Blocks blocks = encoded(DType::Q4_0, x, kRow, {.feedback = &feedback});
  EXPECT_LT(inputs.output_error(x, decoded(DType::Q4_0, blocks)),
            0.6 * inputs.output_error(x, decoded(DType::Q4_0, encoded(DType::Q4_0, x, kRow))));
  const Tensor converted =
      convert(Tensor::from_values({150, kRow}, x), DType::Q4_0, {.feedback = &feedback}, 3);
  EXPECT_TRUE(std::ranges::equal(converted.bytes().span(), blocks));
}

Floats dense_carry(std::size_t row_length, std::size_t width) {
  return Random(45).weights(Feedback::carry_values(row_length, width), 0.02F);
}

// If the moves were wrong, the errors that R implies would not be those of rounding to nearest.
TEST(PackedCarry, MovesColumnsAsTheFloatsWould) {
  constexpr std::size_t kRow = 1024;
  const ChainedInputs inputs(kRow, kRow);
  Feedback feedback = inputs.feedback();
  const Floats carry = dense_carry(kRow, kRow);
  feedback.carry = carry;
  const Floats x = Random(46).weights(21 * kRow);
  for (const DType type : {DType::Q8_0, DType::Q6_K}) {
    const EncodeOptions options = {.effort = Effort::kFast, .feedback = &feedback};
    const Blocks blocks = encoded(type, x, kRow, options);
    for_each_isa([&] { EXPECT_TRUE(encoded(type, x, kRow, options) == blocks); });
    const Floats y = decoded(type, blocks);
    const Floats plain = decoded(type, encoded(type, x, kRow, {.effort = Effort::kFast}));
    double implied = 0;
    double rounding = 0;
    std::vector<double> errors(kRow);
    for (std::size_t at = 0; at < x.size(); ++at) {
      const std::size_t j = at % kRow;
      const std::size_t place = at - j + std::size_t{32} * feedback.order[j / 32] + j % 32;
      errors[j] = x[place] - y[place];
      for (std::size_t i = 0; i < j; ++i)
        errors[j] -= errors[i] * carry[Feedback::carry_index(i, j)];
      implied += errors[j] * errors[j];
      rounding += (x[at] - plain[at]) * (x[at] - plain[at]);
    }
    EXPECT_LT(implied, 1.03 * rounding) << type_name(type);
  }
}

TEST(PackedCarry, StandsForTheCarryAndFillsItsEndWithZeros) {
  constexpr std::size_t kRow = 608;
  const ChainedInputs inputs(kRow, 256);
  Feedback feedback = inputs.feedback();
  const Blocks halves = encoded(DType::F16, dense_carry(kRow - 32, 256), 16);
  Floats carry = decoded(DType::F16, halves);
  carry.resize(feedback.carry.size());
  feedback.carry = carry;
  const Floats x = Random(47).weights(5 * kRow);
  const Blocks expected = encoded(DType::Q4_0, x, kRow, {.feedback = &feedback});

  const Bytes packed = pack_carry(DType::F16, halves, kRow, 256);
  feedback.carry = {};
  feedback.packed_carry = packed.span();
  EXPECT_TRUE(encoded(DType::Q4_0, x, kRow, {.feedback = &feedback}) == expected);
  feedback.packed_carry = packed.span().subspan(64);
  EXPECT_TRUE(throws(ErrorCode::kMalformed, "size", [&] { feedback.check(kRow); }));
  EXPECT_TRUE(
      throws(ErrorCode::kMalformed, "size", [&] { pack_carry(DType::F16, halves, 256, 256); }));
  EXPECT_TRUE(
      throws(ErrorCode::kMalformed, "width", [&] { pack_carry(DType::F16, halves, kRow, 0); }));
}

// Companion files store this layout.
TEST(FeedbackLayout, IsStripsOf16Columns) {
  EXPECT_EQ(Feedback::carry_index(3, 5), 3U * 16 + 5);
  EXPECT_EQ(Feedback::carry_index(3, 20), 16U * 16 + 3 * 16 + 4);
  EXPECT_EQ(Feedback::carry_index(0, 32), 16U * 16 + 32 * 16);
  EXPECT_EQ(Feedback::carry_values(288, 256), 256U * 136 + 32 * 24);
}

TEST(FeedbackErrors, BadFactorsAndValuesAreRefused) {
  const ChainedInputs inputs(512, 512);
  Floats x(512, 1.0F);
  const auto refuses = [&](ErrorCode code, std::string_view text, const Feedback& feedback) {
    return throws(code, text, [&] { encoded(DType::Q4_K, x, 512, {.feedback = &feedback}); });
  };
  EXPECT_TRUE(refuses(ErrorCode::kMalformed, "size", ChainedInputs(256, 256).feedback()));
  Feedback feedback = inputs.feedback();
  for (const std::int32_t group : {-1, 16, 14, 0}) {
    std::vector order(inputs.feedback().order.begin(), inputs.feedback().order.end());
    order[0] = group;
    if (group == 0) order[15] = 15;  // Each group once, but blocks torn apart.
    feedback.order = order;
    EXPECT_TRUE(refuses(ErrorCode::kMalformed, "order", feedback)) << group;
  }
  feedback = inputs.feedback();
  const Floats zeros(512);
  feedback.pivots = zeros;
  EXPECT_TRUE(refuses(ErrorCode::kMalformed, "pivot", feedback));
  x[300] = std::nanf("");
  EXPECT_TRUE(refuses(ErrorCode::kNotFinite, "NaN", inputs.feedback()));
}

}  // namespace
}  // namespace quantmill::test
