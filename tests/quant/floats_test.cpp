#include <bit>

#include "quant/samples.h"
#include "quantmill/quant/convert.h"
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

TEST(Fp8, RoundsToNearestEvenAroundEveryValue) {
  Blocks codes(256);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<std::byte>(i);
  Floats exact(codes.size());
  cast(DType::F8_E4M3, codes, DType::F32, std::as_writable_bytes(std::span(exact)));
  Floats x = {1e-42F, -1e-20F, 448};
  for (std::size_t i = 0; i < 0x7E; ++i) {
    const float tie = (exact[i] + exact[i + 1]) / 2;
    x.insert(x.end(), {-exact[i], std::nextafter(tie, 0.0F), tie, -std::nextafter(tie, 1e3F)});
  }
  Blocks expected(x.size());
  cast(DType::F32, std::as_bytes(std::span(x)), DType::F8_E4M3, expected);
  for_each_isa([&] {
    EXPECT_TRUE(encoded(DType::F8_E4M3, x, x.size()) == expected);
    EXPECT_TRUE(same_bits(decoded(DType::F8_E4M3, codes), exact));
    EXPECT_TRUE(all_finite(DType::F8_E4M3, std::span(codes).first(0x7F)));
    EXPECT_FALSE(all_finite(DType::F8_E4M3, std::span(codes).last(3)));
  });
}

TEST(Fp8, SaturatesButRefusesWhatIsNotFinite) {
  const DType type = DType::F8_E4M3;
  for_each_isa([&] {
    EXPECT_EQ(decoded(type, encoded(type, {465, -480, 3e38F}, 3)), (Floats{448, -448, 448}));
    EXPECT_TRUE(throws(ErrorCode::kNotFinite, "infinite", [&] { encoded(type, {INFINITY}, 1); }));
  });
  const Tensor wide = Tensor::from_values({3}, std::vector<double>{465, -1e300, 3});
  EXPECT_EQ(decoded(type, convert(wide, type).bytes().span()), (Floats{448, -448, 3}));
}

}  // namespace
}  // namespace quantmill::test
