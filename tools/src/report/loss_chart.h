// A chart of loss against size.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace quantmill {

struct LossPoint {
  std::string label;   ///< Plain text.
  std::string anchor;  ///< The place in the page that it links to.
  std::uint64_t bytes = 0;
  double kld = 0;  ///< Above zero.
  double error = 0;
};

/// HTML with an SVG that fits any width. There is at least one point, and the smallest comes first.
std::string loss_chart(std::span<const LossPoint> points);

}  // namespace quantmill
