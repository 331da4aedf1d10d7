// Weights that already lie on a type's grid come back exactly.
#include "quant/samples.h"

namespace quantmill::test {
namespace {

/// Any finite binary16 number from the smallest subnormal to 256, of either sign.
float any_scale(Random& random) {
  auto half = static_cast<std::uint16_t>(random.between(1, 0x5C00));
  if (random.between(0, 7) == 0) half = half % 32 + 1;
  half |= random.next() & 0x8000;
  return decoded(DType::F16, std::as_bytes(std::span(&half, 1)))[0];
}

/// `fill(random, block)` writes one block's values.
template <class Fill>
void expect_exact(DType type, const Fill& fill) {
  Random random(11);
  Floats x(std::size_t{64} * 256);
  for (std::size_t at = 0; at < x.size(); at += block_values(type)) {
    fill(random, std::span(x).subspan(at, block_values(type)));
  }
  for (const Floats& importance : {Floats(), random.importance(256), random.importance(256, 67)}) {
    for (const Effort effort : {Effort::kFast, Effort::kNormal, Effort::kBest}) {
      EXPECT_EQ(error_of(x, decoded(type, encoded(type, x, 256, {importance, effort}))), 0)
          << type_name(type) << " at " << effort_name(effort);
    }
  }
}

TEST(OnTheGrid, Q4_0WhicheverLevelsAreUsed) {
  expect_exact(DType::Q4_0, [](Random& random, std::span<float> block) {
    const float d = any_scale(random);
    const int low = random.between(-8, 7);
    const int high = random.between(low, 7);
    for (float& value : block) value = d * static_cast<float>(random.between(low, high));
  });
}

TEST(OnTheGrid, Ternary) {
  for (const DType type : {DType::TQ1_0, DType::TQ2_0, DType::Q2_0}) {
    expect_exact(type, [](Random& random, std::span<float> block) {
      const float d = any_scale(random);
      const float density = random.unit();
      for (float& value : block) {
        value = random.unit() < density ? d * static_cast<float>(random.between(-1, 1)) : 0;
      }
    });
  }
}

TEST(OnTheGrid, Q8_0WhoseLargestCodeIs127) {
  expect_exact(DType::Q8_0, [](Random& random, std::span<float> block) {
    const float d = any_scale(random);
    for (float& value : block) value = d * static_cast<float>(random.between(-127, 127));
    block[random.between(0, 31)] = d * 127;
  });
}

TEST(OnTheGrid, MXFP4WhicheverLevelsAreUsed) {
  expect_exact(DType::MXFP4, [](Random& random, std::span<float> block) {
    constexpr float kLevels[] = {0, 1, 2, 3, 4, 6, 8, 12};
    const int exponent = random.between(1, 140) - 128;
    const int top = random.between(0, 7);
    for (float& value : block) {
      value = std::ldexp(kLevels[random.between(0, top)], exponent);
      if (random.between(0, 1) == 0) value = -value;
    }
  });
}

}  // namespace
}  // namespace quantmill::test
