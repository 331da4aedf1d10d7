// Spending a number of bytes where they prevent the most damage: a multiple-choice knapsack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// One way to store a tensor.
struct Offer {
  DType type = DType::F32;
  std::uint64_t bytes = 0;
  double damage = 0;
};

/// The offers for one tensor. There is at least one, bytes rise, and damage falls.
using Menu = std::vector<Offer>;

/// The offers that no other beats. Of two equal ones the earlier stays.
Menu menu_of(std::vector<Offer> offers);

/// One offer from each menu, within `bytes` in all, which must suffice for the first offers. No
/// single better offer fits in what is left. The result is the same on every machine.
std::vector<Offer> allocate(std::span<const Menu> menus, std::uint64_t bytes);

}  // namespace quantmill
