#include "quantmill/quant/feedback.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "float_mode.h"
#include "packed_carry.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/error.h"
#include "transcoder.h"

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

void require_of_feedback(bool holds, std::size_t row_length, std::string_view fault) {
  if (holds) return;
  throw Error(ErrorCode::kMalformed,
              fmt::format("the error feedback for rows of {} has {}", row_length, fault));
}

void check_panel_width(std::size_t width, std::size_t row_length) {
  require_of_feedback(width != 0 && width % 256 == 0 && width <= Feedback::kMaxWidth, row_length,
                      "a width that is not allowed");
}

}  // namespace

void Feedback::check(std::size_t row_length) const {
  check_panel_width(width, row_length);
  require_of_feedback(packed_carry.empty()
                          ? carry.size() == carry_values(row_length, width)
                          : packed_carry.size() == packed_carry::column_at(row_length, width),
                      row_length, "the wrong size");
  check_without_carry(row_length);
}

void Feedback::check_without_carry(std::size_t row_length) const {
  const auto require = [&](bool holds, std::string_view fault) {
    require_of_feedback(holds, row_length, fault);
  };
  check_panel_width(width, row_length);
  require(order.size() * kGroup == row_length && pivots.size() == row_length &&
              joint_pivots.size() == row_length,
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

Bytes pack_carry(DType type, std::span<const std::byte> carry, std::size_t row_length,
                 std::size_t width) {
  constexpr std::size_t kGroup = Feedback::kGroup;
  const Transcoder from(type);
  check_panel_width(width, row_length);
  require_of_feedback(is_plain(type) && row_length % kGroup == 0 &&
                          carry.size() <= from.bytes_of(Feedback::carry_values(row_length, width)),
                      row_length, "the wrong size");
  Bytes packed = Bytes::allocate(packed_carry::column_at(row_length, width));
  auto* const out = reinterpret_cast<std::uint8_t*>(packed.writable().data());
  const StandardFloatMode mode;
  Bytes buffer = Bytes::allocate(sizeof(float) * kGroup * std::min(width, row_length));
  auto* const strips = reinterpret_cast<float*>(buffer.writable().data());
  for (std::size_t column = 0; column < row_length; column += kGroup) {
    const std::size_t within = column % width;
    const std::size_t count =
        Feedback::panel_values(within + kGroup) - Feedback::panel_values(within);
    const std::size_t given = std::min(count, carry.size() / from.bytes_of(1));
    from.decode(carry.data(), {strips, given});
    std::fill(strips + given, strips + count, 0.0F);
    carry = carry.subspan(from.bytes_of(given));
    active_kernels().pack_carry_group(strips, within / kGroup,
                                      out + packed_carry::column_at(column, width));
  }
  return packed;
}

}  // namespace quantmill
