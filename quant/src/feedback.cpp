#include "quantmill/quant/feedback.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

bool is_panel_order(std::span<const std::int32_t> order, bool in_blocks) {
  std::bitset<Feedback::kMaxWidth / Feedback::kGroup> seen;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const auto group = static_cast<std::size_t>(order[place]);
    if (group >= order.size() || seen[group]) return false;
    if (in_blocks && order[place] / 8 != order[place / 8 * 8] / 8) return false;
    seen[group] = true;
  }
  return true;
}

}  // namespace

void Feedback::check(std::size_t row_length) const {
  const auto require = [&](bool holds, std::string_view fault) {
    if (holds) return;
    throw Error(ErrorCode::kMalformed,
                fmt::format("the error feedback for rows of {} has {}", row_length, fault));
  };
  require(width != 0 && width % 256 == 0 && width <= kMaxWidth, "a width that is not allowed");
  require(order.size() * kGroup == row_length && pivots.size() == row_length &&
              joint_pivots.size() == row_length && carry.size() == carry_values(row_length, width),
          "the wrong size");
  for (std::size_t first = 0; first < row_length; first += width) {
    const std::size_t columns = std::min(width, row_length - first);
    require(is_panel_order(order.subspan(first / kGroup, columns / kGroup), row_length % 256 == 0),
            "an order that is not allowed");
  }
  const auto usable = [](float pivot) { return pivot > 0 && pivot <= kMaxPivot; };
  require(std::ranges::all_of(pivots, usable) && std::ranges::all_of(joint_pivots, usable),
          "a pivot that is not a positive number");
}

}  // namespace quantmill
