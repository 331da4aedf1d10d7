#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/transforms.h"
#include "tools/source/sources.h"

namespace quantmill::test {
namespace {

std::shared_ptr<Widening::Orders> shuffled_orders(std::size_t matrices, std::size_t groups,
                                                  std::mt19937& random) {
  auto orders = std::make_shared<Widening::Orders>(matrices, std::vector<std::uint32_t>(groups));
  for (std::vector<std::uint32_t>& order : *orders) {
    std::iota(order.begin(), order.end(), 0U);
    for (std::size_t i = 1; i < groups; ++i) std::swap(order[i], order[random() % (i + 1)]);
  }
  return orders;
}

std::vector<float> widened_by_index(const TensorSource& source, std::size_t axis,
                                    const Widening& how) {
  const std::vector<float> given = values_of(source);
  const Shape& shape = source.shape();
  const std::uint64_t items = shape[axis] / how.parts;
  const std::uint64_t inner = axis == 1 ? shape[2] : 1;
  const std::uint64_t slabs = given.size() / inner / items;
  std::vector<float> values(slabs * how.width * inner);
  for (std::uint64_t slab = 0; slab < slabs; ++slab) {
    for (std::uint64_t i = 0; i < items; ++i) {
      const std::uint64_t group =
          how.orders ? (*how.orders)[slab * shape[0] / slabs][i / 32] : i / 32;
      std::copy_n(&given[(slab * items + group * 32 + i % 32) * inner], inner,
                  &values[(slab * how.width + i) * inner]);
    }
  }
  return values;
}

TEST(Widen, AnyRunOfValuesIsRight) {
  std::mt19937 random(1);
  for (int round = 0; round < 120; ++round) {
    const DType type = std::array{DType::F16, DType::Q8_0, DType::Q1_0}[random() % 3];
    const std::size_t axis = 1 + random() % 2;
    const std::uint64_t items = type == DType::F16 && random() % 2 == 0 ? 37 : 128;
    Widening how{items + 32 * (random() % 5), 1 + random() % 2};
    const Shape shape =
        axis == 1 ? Shape{2, how.parts * items, 128} : Shape{2, 3, how.parts * items};
    if (items == 128 && random() % 2 == 0) how.orders = shuffled_orders(2, 4, random);
    const SourcePtr source = random_source(type, shape, random);
    const SourcePtr wide = widen(source, axis, how);
    const std::vector<float> wanted = widened_by_index(*source, axis, how);
    ASSERT_EQ(values_of(*wide), wanted) << round;
    if (type != DType::Q1_0 || axis == 1) {
      EXPECT_EQ(wide->type(), type);
    }

    const std::size_t first = random() % wanted.size();
    std::vector<float> run(random() % (wanted.size() - first));
    SourceReader().read_values(*wide, first, run);
    ASSERT_TRUE(std::ranges::equal(run, std::span(wanted).subspan(first, run.size()))) << round;
  }
}

TEST(Widen, TheOrderIsPartOfItsFingerprint) {
  std::mt19937 random(2);
  const SourcePtr source = random_source(DType::F16, {2, 64}, random);
  const auto fingerprint = [&](const Widening::Orders& orders) {
    Fingerprinter fingerprinter;
    fingerprinter.add_source(
        *widen(source, 1, {256, 1, std::make_shared<Widening::Orders>(orders)}));
    return fingerprinter.result();
  };
  EXPECT_NE(fingerprint({{0, 1}}), fingerprint({{1, 0}}));
  EXPECT_THROW(fingerprint({{0, 2}}), Error);
  EXPECT_THROW(widen(source, 1, {32}), Error);
  EXPECT_THROW(widen(source, 2, {256}), Error);
}

}  // namespace
}  // namespace quantmill::test
