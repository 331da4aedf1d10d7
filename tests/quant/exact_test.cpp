// Weights that already lie on a type's grid come back: exactly, or as closely as the 16 bits that
// they were saved in allow.
#include <algorithm>
#include <array>

#include "quant/correlated.h"

namespace quantmill::test {
namespace {

using enum DType;

constexpr std::size_t kGridRow = 512;
constexpr std::array kIq4Levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                1,    13,   25,  38,  53,  69,  89,  113};
constexpr std::array kFp4Levels{0, 1, 2, 3, 4, 6, 8, 12};

/// Any finite binary16 number from the smallest subnormal to 256, of either sign.
float any_scale(Random& random) {
  auto half = static_cast<std::uint16_t>(random.between(1, 0x5C00));
  if (random.between(0, 7) == 0) half = half % 32 + 1;
  half |= random.next() & 0x8000;
  return decoded(F16, std::as_bytes(std::span(&half, 1)))[0];
}

Floats saved_as(DType type, const Floats& x) { return decoded(type, encoded(type, x, x.size())); }

/// A positive binary16 number of the size that real steps have.
float usual_scale(Random& random) { return saved_as(F16, {0.002F + 0.004F * random.unit()})[0]; }

/// `fill(random, group)` writes each `size` values.
template <class Fill>
Floats in_groups(std::size_t size, const Fill& fill) {
  Random random(11);
  Floats x(32 * kGridRow);
  for (std::size_t at = 0; at < x.size(); at += size) fill(random, std::span(x).subspan(at, size));
  return x;
}

/// Bell-shaped weights, rounded to the levels from `low` to `high` under a step for each group.
/// Most blocks then miss the outer levels. With `shifted`, each group has a zero point of its own.
Floats quantized_before(std::size_t group, int low, int high, bool shifted = false) {
  return in_groups(group, [&](Random& random, std::span<float> values) {
    const float step = usual_scale(random);
    const auto shift = static_cast<float>(shifted ? random.between(-1, 1) : 0);
    for (float& value : values) {
      const float level = std::round(random.weight() * static_cast<float>(high - low) / 6);
      value = step * (std::clamp(level, static_cast<float>(low), static_cast<float>(high)) + shift);
    }
  });
}

/// Encodes `given` at every effort, with and without importance and feedback, and expects `grid`
/// back within `limit`.
void expect_near(DType type, const Floats& given, const Floats& grid, double limit) {
  Random random(12);
  const Floats importance = random.importance(kGridRow);
  const Floats extreme = random.importance(kGridRow, 67);
  const ChainedInputs inputs(kGridRow, kGridRow);
  const Feedback feedback = inputs.feedback();
  for (const Effort effort : {Effort::kFast, Effort::kNormal, Effort::kBest}) {
    std::vector<EncodeOptions> ways{{{}, effort}, {importance, effort}, {{}, effort, &feedback}};
    if (limit == 0) ways.push_back({extreme, effort});
    for (std::size_t way = 0; way < ways.size(); ++way) {
      EXPECT_LE(error_of(grid, decoded(type, encoded(type, given, kGridRow, ways[way]))), limit)
          << type_name(type) << " at " << effort_name(effort) << ", way " << way;
    }
  }
  for (const EncodeOptions& options : {EncodeOptions{importance}, {.feedback = &feedback}}) {
    const Blocks blocks = encoded(type, given, kGridRow, options);
    for_each_isa([&] { EXPECT_TRUE(encoded(type, given, kGridRow, options) == blocks); });
  }
}

void expect_exact(DType type, const Floats& grid) { expect_near(type, grid, grid, 0); }

/// Saving moves weights by 0.02% in F16 and by 0.17% in BF16. `limit` is what the type's own scales
/// may add, if they cannot hold the grid's.
void expect_back(DType type, const Floats& grid, double limit = 0) {
  for (const auto& [saved, noise] : {std::pair(F32, 0.0), {F16, 0.001}, {BF16, 0.003}}) {
    SCOPED_TRACE(type_name(saved));
    expect_near(type, saved_as(saved, grid), grid, limit + noise);
  }
}

TEST(OnTheGrid, OneScaleWhicheverLevelsAreUsed) {
  for (const auto& [type, lowest, highest] :
       {std::tuple(Q2_0, -1, 2), {Q4_0, -8, 7}, {Q5_0, -16, 15}, {Q8_0, -127, 127}}) {
    const auto fill = [least = lowest, most = highest](Random& random, std::span<float> block) {
      const float d = any_scale(random);
      const int low = random.between(least, most);
      const int high = random.between(low, most);
      for (float& value : block) value = d * static_cast<float>(random.between(low, high));
    };
    expect_exact(type, in_groups(block_values(type), fill));
  }
}

TEST(OnTheGrid, ScaleAndOffset) {
  for (const auto& [type, highest] : {std::pair(Q4_1, 15), {Q5_1, 31}}) {
    const auto fill = [most = highest](Random& random, std::span<float> block) {
      const float d = usual_scale(random);
      const float m = saved_as(F16, {-d * static_cast<float>(most) * random.unit()})[0];
      const int low = random.between(0, most - 3);
      const int high = random.between(low + 3, most);
      for (float& value : block) value = d * static_cast<float>(random.between(low, high)) + m;
    };
    expect_back(type, in_groups(32, fill));
  }
}

TEST(OnTheGrid, Ternary) {
  const auto ternary = [](auto scale) {
    return in_groups(256, [&](Random& random, std::span<float> block) {
      const float d = scale(random);
      const float density = random.unit();
      for (float& value : block) {
        value = random.unit() < density ? d * static_cast<float>(random.between(-1, 1)) : 0;
      }
    });
  };
  for (const DType type :
       {TQ1_0, TQ2_0, Q2_0, Q2_K, Q3_K, Q4_0, Q4_1, Q4_K, Q5_0, Q5_1, Q5_K, Q6_K, Q8_0}) {
    expect_exact(type, ternary(any_scale));
    expect_back(type, ternary(usual_scale));
  }
}

TEST(OnTheGrid, FourBitsWithAStepForEachRow) {
  for (const DType type : {Q4_0, Q5_0, Q8_0, Q4_K, Q5_K, Q6_K}) {
    expect_back(type, quantized_before(kGridRow, -8, 7));
  }
  // A multiple of the step is seldom a binary16 number, which the offset must be.
  for (const DType type : {Q4_1, Q5_1}) expect_back(type, quantized_before(kGridRow, -8, 7), 0.001);
}

TEST(OnTheGrid, OtherWidthsWithAStepForEachRow) {
  expect_back(Q2_K, quantized_before(kGridRow, -2, 1));
  expect_back(Q3_K, quantized_before(kGridRow, -4, 3));
  expect_back(Q5_0, quantized_before(kGridRow, -16, 15));
  expect_back(Q5_K, quantized_before(kGridRow, -16, 15));
  expect_back(Q6_K, quantized_before(kGridRow, -32, 31));
  expect_back(Q8_0, quantized_before(kGridRow, -127, 127));
}

TEST(OnTheGrid, FourBitsInGroupsWithZeroPoints) {
  for (const std::size_t group : {32, 128}) {
    const Floats grid = quantized_before(group, -8, 7, true);
    for (const DType type : {Q5_0, Q8_0}) expect_back(type, grid);
    for (const DType type : {Q4_1, Q5_1}) expect_back(type, grid, 0.001);
    // Sub-scales of six or eight bits only come near the steps. Other weights lose 7%, 4% and 2%.
    for (const DType type : {Q4_K, Q5_K}) expect_back(type, grid, 0.015);
    expect_back(Q6_K, grid, 0.004);
  }
}

TEST(OnTheGrid, UnevenLevels) {
  const Floats iq4 = in_groups(32, [](Random& random, std::span<float> block) {
    const float d = usual_scale(random) * (random.between(0, 1) == 0 ? 1.0F : -1.0F);
    const int low = random.between(0, 6);
    const int high = random.between(9, 15);
    for (float& value : block)
      value = d * static_cast<float>(kIq4Levels[random.between(low, high)]);
  });
  expect_back(IQ4_NL, iq4);

  const auto fp4 = [](std::size_t group, auto scale) {
    return in_groups(group, [&](Random& random, std::span<float> block) {
      const float step = scale(random);
      const int top = random.between(0, 7);
      for (float& value : block) {
        value = step * static_cast<float>(kFp4Levels[random.between(0, top)]);
        if (random.between(0, 1) == 0) value = -value;
      }
    });
  };
  const auto power = [](Random& random) { return std::ldexp(1.0F, random.between(-127, 12)); };
  expect_exact(MXFP4, fp4(32, power));
  const auto four_digits = [](Random& random) {
    const int digits = random.between(1, 14);
    return std::ldexp(static_cast<float>(digits), random.between(-10, 4));
  };
  expect_back(NVFP4, fp4(16, four_digits));
}

TEST(OnTheGrid, WhatATypeDecodedTo) {
  const Floats x = Random(13).weights(32 * kGridRow, 0.5F);
  for (const DType type : {Q2_0, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, IQ4_NL, IQ4_XS, MXFP4, NVFP4, Q2_K,
                           Q3_K, Q4_K, Q5_K, Q6_K}) {
    expect_back(type, saved_as(type, x));
  }
}

// It takes many blocks to meet one whose sub-blocks fit several lines.
TEST(OnTheGrid, FeedbackKeepsTheLinesThatCanBeStored) {
  const ChainedInputs inputs(kGridRow, kGridRow);
  const Feedback feedback = inputs.feedback();
  for (const DType type : {Q4_K, Q5_K}) {
    const Floats grid = saved_as(type, Random(14).weights(256 * kGridRow, 0.02F));
    const Floats saved = saved_as(BF16, grid);
    for (const Effort effort : {Effort::kNormal, Effort::kBest}) {
      const Blocks blocks = encoded(type, saved, kGridRow, {{}, effort, &feedback});
      EXPECT_LE(error_of(grid, decoded(type, blocks)), error_of(grid, saved)) << type_name(type);
    }
  }
}

}  // namespace
}  // namespace quantmill::test
