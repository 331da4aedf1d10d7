// Places are percentages across and pixels down, so the text keeps its size at any width.
#include "report/loss_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "quantmill/tools/text/sizes.h"
#include "report/html.h"

namespace quantmill {
namespace {

constexpr double kLabelHeight = 14;
constexpr double kLetterWidth = 7.5;
constexpr std::size_t kMostLetters = 18;
constexpr double kLabelGap = 20;

/// The least of 1, 2 and 5 times a power of ten that is at least `value`.
double round_step(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double digit : {1, 2, 5}) {
    if (digit * power >= value) return digit * power;
  }
  return 10 * power;
}

/// Its end, which is where names differ, if it is too long. No character is cut.
std::string chart_label(const std::string& label) {
  if (label.size() <= kMostLetters) return label;
  std::size_t start = label.size() - (kMostLetters - 1);
  while (start < label.size() && (label[start] & 0xC0) == 0x80) ++start;
  return "…" + label.substr(start);
}

double label_width(const LossPoint& point) {
  return kLabelGap + kLetterWidth * static_cast<double>(std::min(point.label.size(), kMostLetters));
}

class LossChart {
 public:
  explicit LossChart(std::span<const LossPoint> points)
      : points_(points),
        height_(std::max(320.0, 1.8 * kLabelHeight * static_cast<double>(points.size()))) {
    const auto smallest = static_cast<double>(points.front().bytes);
    const auto largest = static_cast<double>(points.back().bytes);
    const double margin = 0.06 * std::max(largest - smallest, 0.1 * largest);
    left_ = smallest - margin;
    right_ = largest + margin;
    const auto [least, most] = std::ranges::minmax(points, {}, &LossPoint::kld);
    const double span = std::log10(most.kld) - std::log10(least.kld);
    const double room = std::max(0.06 * span, (0.8 - span) / 2);
    bottom_ = std::log10(least.kld) - room;
    top_ = std::log10(most.kld) + room;
  }

  std::string html() const {
    const LossPoint widest = std::ranges::max(points_, {}, label_width);
    bool has_beaten = false;
    for (const LossPoint& point : points_) has_beaten = has_beaten || is_beaten(point);
    return fmt::format(
        R"(<div class="chart" style="padding-right:{:.0f}px"><svg height="{:.0f}" role="group" )"
        R"(aria-label="KLD against size">{}{}{}{}</svg></div>)"
        "\n<p>Down and left is better. The scale of loss is logarithmic, and a bar is one standard "
        "error each way.{}</p>\n",
        label_width(widest), height_, size_axis(), loss_axis(), front_line(), marks(),
        has_beaten ? " A file is hollow where another is no larger and loses less." : "");
  }

 private:
  double x(double bytes) const { return 100 * (bytes - left_) / (right_ - left_); }
  double x(const LossPoint& point) const { return x(static_cast<double>(point.bytes)); }
  double y(double kld) const {
    if (kld <= 0) return height_;
    return height_ * std::clamp((top_ - std::log10(kld)) / (top_ - bottom_), 0.0, 1.0);
  }

  static std::string line(std::string_view kind, double x1, double y1, double x2, double y2) {
    return fmt::format(R"(<line class="{}" x1="{:.2f}%" y1="{:.1f}" x2="{:.2f}%" y2="{:.1f}"/>)",
                       kind, x1, y1, x2, y2);
  }

  std::string size_axis() const {
    // The ticks are bare numbers, so that they fit on a phone.
    std::uint64_t unit = 1;
    while (unit <= points_.back().bytes / 1000) unit *= 1000;
    const std::string one = format_size(unit);
    const double step = round_step((right_ - left_) / 6);
    std::string svg;
    for (auto tick = std::llround(std::ceil(std::max(left_, 0.0) / step));; ++tick) {
      const double bytes = static_cast<double>(tick) * step;
      if (bytes > right_) break;
      svg += line("grid", x(bytes), 0, x(bytes), height_);
      svg += fmt::format(
          R"(<text class="axis" x="{:.2f}%" y="{:.0f}" text-anchor="middle">{:g}</text>)", x(bytes),
          height_ + 17, bytes / static_cast<double>(unit));
    }
    return fmt::format(
        R"({}<text class="axis" x="50%" y="{:.0f}" text-anchor="middle">Size in {}</text>)", svg,
        height_ + 36, one.substr(one.find(' ') + 1));
  }

  std::string loss_axis() const {
    const double decades = top_ - bottom_;
    const std::vector<double> digits = decades > 4 ? std::vector{1.0} : std::vector{1.0, 2.0, 5.0};
    const int stride = 1 + static_cast<int>(decades / 12);
    std::string svg = line("tick", 0, height_, 100, height_) + line("tick", 0, 0, 0, height_);
    for (auto power = static_cast<int>(std::floor(bottom_)); power <= top_; power += stride) {
      for (const double digit : digits) {
        const double place = std::log10(digit) + power;
        if (place < bottom_ || place > top_) continue;
        const double kld = digit * std::pow(10, power);
        svg += fmt::format(R"(<line class="tick" x1="-4" y1="{0:.1f}" y2="{0:.1f}"/>)", y(kld));
        svg += fmt::format(R"(<text class="axis" x="-8" y="{:.1f}" text-anchor="end">{:g}</text>)",
                           y(kld) + 4, kld);
      }
    }
    return svg + '\n';
  }

  bool is_beaten(const LossPoint& point) const {
    return std::ranges::any_of(points_, [&](const LossPoint& other) {
      return other.bytes <= point.bytes && other.kld < point.kld;
    });
  }

  std::string front_line() const {
    std::string svg;
    const LossPoint* last = nullptr;
    for (const LossPoint& point : points_) {
      if (is_beaten(point)) continue;
      if (last != nullptr) svg += line("loss", x(*last), y(last->kld), x(point), y(point.kld));
      last = &point;
    }
    return svg;
  }

  /// Labels stand in a column beside the plot, where they cover no point at any width. Those that
  /// would meet are spread about their mean height.
  std::vector<double> label_heights() const {
    std::vector<std::size_t> order(points_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return -points_[i].kld; });
    const std::size_t count = order.size();
    std::vector<double> pushed_down(count);
    std::vector<double> heights(count);
    double limit = -HUGE_VAL;
    for (std::size_t at = 0; at < count; ++at) {
      const double room = height_ - kLabelHeight * static_cast<double>(count - at);
      limit = pushed_down[at] =
          std::min(std::max(y(points_[order[at]].kld), limit + kLabelHeight), room);
    }
    limit = HUGE_VAL;
    for (std::size_t at = count; at-- > 0;) {
      const double room = kLabelHeight * static_cast<double>(at + 1);
      limit = std::max(std::min(y(points_[order[at]].kld), limit - kLabelHeight), room);
      heights[order[at]] = (limit + pushed_down[at]) / 2;
    }
    return heights;
  }

  std::string marks() const {
    const std::vector<double> heights = label_heights();
    std::string svg;
    for (std::size_t i = 0; i < points_.size(); ++i) {
      const LossPoint& point = points_[i];
      const double across = x(point);
      const double down = y(point.kld);
      svg += fmt::format(R"(<a href="#{}"{}><title>{}: {}, KLD {:.3g}</title>)", point.anchor,
                         is_beaten(point) ? R"( class="beaten")" : "", html_text(point.label),
                         format_size(point.bytes), point.kld);
      svg += line("leader", across, down, 100, down);
      svg += line("loss", across, y(point.kld + point.error), across, y(point.kld - point.error));
      svg += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.1f}" r="4"/>)", across, down);
      // An inner svg starts at the plot's right edge, so that the rest can be in pixels.
      svg += fmt::format(R"(<svg x="100%"><line class="leader" y1="{:.1f}" x2="{}" y2="{:.1f}"/>)"
                         R"(<text x="{}" y="{:.1f}">{}</text></svg></a>)"
                         "\n",
                         down, kLabelGap - 3, heights[i], kLabelGap, heights[i] + 4,
                         html_text(chart_label(point.label)));
    }
    return svg;
  }

  std::span<const LossPoint> points_;
  double height_;
  double left_ = 0;
  double right_ = 0;
  double bottom_ = 0;  ///< This and the next are logarithms.
  double top_ = 0;
};

}  // namespace

std::string loss_chart(std::span<const LossPoint> points) { return LossChart(points).html(); }

}  // namespace quantmill
