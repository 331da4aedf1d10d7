#include "calibration/moments.h"

#include <algorithm>

#include "linear_algebra.h"
#include "quantmill/quant/feedback.h"

namespace quantmill {

Moments::Moments(std::size_t columns, std::size_t width)
    : columns_(columns), width_(columns % Feedback::kGroup == 0 ? width : 0) {
  for (std::size_t left = 0; width_ != 0 && left < columns; left += kStrip) {
    starts_.push_back(starts_.back() + std::min(kStrip, columns - left) * (panel_end(left) - left));
  }
}

std::size_t Moments::panel_end(std::size_t column) const noexcept {
  return std::min(columns_, (column / width_ + 1) * width_);
}

void Moments::add(std::span<const float> rows, std::size_t strip) {
  const std::size_t left = strip * kStrip;
  add_outer_products({.values = &rows[left],
                      .count = rows.size() / columns_,
                      .length = panel_end(left) - left,
                      .stride = columns_},
                     std::min(kStrip, columns_ - left), &sums_[starts_[strip]]);
}

std::span<const float> Moments::from_diagonal(std::size_t j) const noexcept {
  const std::size_t within = j % kStrip;
  const std::size_t height = panel_end(j) - (j - within);
  return {&sums_[starts_[j / kStrip] + within * height + within], height - within};
}

}  // namespace quantmill
