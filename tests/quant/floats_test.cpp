#include <bit>

#include "quant/samples.h"
#include "quantmill/tensor/cast.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

class NarrowFloats : public testing::TestWithParam<DType> {};

// The judge is tensor's casts, which share no code with the kernels.
TEST_P(NarrowFloats, RoundToNearestEvenAroundEveryValue) {
  std::vector<std::uint16_t> patterns(GetParam() == DType::F16 ? 0x7C00 : 0x7F80);
  for (std::size_t i = 0; i < patterns.size(); ++i) patterns[i] = i;
  Floats exact(patterns.size());
  cast(GetParam(), std::as_bytes(std::span(patterns)), DType::F32,
       std::as_writable_bytes(std::span(exact)));
  Floats x;
  for (std::size_t i = 0; i + 1 < exact.size(); ++i) {
    const auto tie = std::bit_cast<std::uint32_t>(exact[i] + (exact[i + 1] - exact[i]) / 2);
    x.insert(x.end(), {-exact[i], std::bit_cast<float>(tie - 1), std::bit_cast<float>(tie),
                       -std::bit_cast<float>(tie + 1)});
  }
  x.push_back(exact.back());
  Blocks expected(2 * x.size());
  cast(DType::F32, std::as_bytes(std::span(x)), GetParam(), expected);
  for_each_isa([&] {
    EXPECT_TRUE(encoded(GetParam(), x, x.size()) == expected);
    EXPECT_TRUE(same_bits(decoded(GetParam(), std::as_bytes(std::span(patterns))), exact));
  });
}

TEST_P(NarrowFloats, OverflowIsAnError) {
  const float first_too_large = GetParam() == DType::F16 ? 65520 : 0x1.FFp127F;
  for_each_isa([&] {
    EXPECT_TRUE(
        all_finite(GetParam(), encoded(GetParam(), {std::nextafter(first_too_large, 0.0F)}, 1)));
    EXPECT_TRUE(throws(ErrorCode::kValueTooLarge, "too large", [&] {
      encoded(GetParam(), {1, 2, -first_too_large}, 3);
    }));
    EXPECT_TRUE(
        throws(ErrorCode::kNotFinite, "NaN", [&] { encoded(GetParam(), {-std::nanf("")}, 1); }));
  });
}

INSTANTIATE_TEST_SUITE_P(Types, NarrowFloats, testing::Values(DType::F16, DType::BF16),
                         name_of_param);

}  // namespace
}  // namespace quantmill::test
