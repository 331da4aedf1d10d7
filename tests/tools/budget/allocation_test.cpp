#include "budget/allocation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace quantmill {
namespace {

/// Damage falls about fourfold with each bit, and one tensor is as large as the rest together.
std::vector<Menu> random_menus(std::mt19937& random) {
  std::vector<Menu> menus;
  for (const std::uint64_t size : {40, 1, 3, 4, 8, 12, 12}) {
    const auto sensitivity = static_cast<double>(1 + random() % 20);
    std::vector<Offer> offers;
    for (const int half_bits : {4, 5, 7, 9, 13}) {
      const double noise = 1 + static_cast<double>(random() % 100) / 200;
      offers.push_back({DType::F32, size * half_bits, std::ldexp(sensitivity * noise, -half_bits)});
    }
    menus.push_back(menu_of(offers));
  }
  return menus;
}

/// By dynamic programming over every number of bytes.
double least_damage(const std::vector<Menu>& menus, std::uint64_t bytes) {
  std::vector<double> least(bytes + 1);
  for (const Menu& menu : menus) {
    std::vector<double> next(bytes + 1, HUGE_VAL);
    for (const Offer& offer : menu) {
      for (std::uint64_t used = offer.bytes; used <= bytes; ++used) {
        next[used] = std::min(next[used], least[used - offer.bytes] + offer.damage);
      }
    }
    least = next;
  }
  return least.back();
}

TEST(Allocation, KeepsOnlyOffersThatNoOtherBeats) {
  const Menu menu = menu_of({{DType::Q4_0, 18, 5},
                             {DType::Q8_0, 34, 1},
                             {DType::Q4_1, 20, 4},
                             {DType::IQ4_NL, 18, 4},
                             {DType::Q4_K, 18, 4}});
  ASSERT_EQ(menu.size(), 2U);
  EXPECT_EQ(menu[0].type, DType::IQ4_NL);
  EXPECT_EQ(menu[1].type, DType::Q8_0);
}

TEST(Allocation, StaysInBudgetAndNearTheOptimum) {
  std::mt19937 random(1);
  double excess = 0;
  constexpr int kTrials = 200;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<Menu> menus = random_menus(random);
    const std::uint64_t budget = 320 + random() % 800;
    Offer total;
    for (const Offer& offer : allocate(menus, budget)) {
      total.bytes += offer.bytes;
      total.damage += offer.damage;
    }
    EXPECT_LE(total.bytes, budget);
    const double ratio = total.damage / least_damage(menus, budget);
    EXPECT_LT(ratio, 1.05);
    excess += ratio - 1;
  }
  EXPECT_LT(excess / kTrials, 0.002);
}

TEST(Allocation, AmongManyTensorsOneLargeOneIsStillWeighed) {
  // By gain for each byte the small ones come first, and then the large one no longer fits.
  std::vector<Menu> menus(5000, {{DType::Q4_0, 1, 2}, {DType::Q8_0, 2, 0.9}});
  menus.push_back({{DType::Q4_0, 1, 6000}, {DType::Q8_0, 6001, 0}});
  const std::vector<Offer> offers = allocate(menus, 5001 + 9000);
  EXPECT_EQ(offers.back().type, DType::Q8_0);
  EXPECT_EQ(std::ranges::count(offers, DType::Q8_0, &Offer::type), 3001);
}

}  // namespace
}  // namespace quantmill
