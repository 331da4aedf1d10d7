// The second moments of one matrix's inputs, within panels of columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace quantmill {

/// Σ x[i]·x[j] over rows x. A panel is stored as strips of columns, each from its diagonal down.
class Moments {
 public:
  static constexpr std::size_t kStrip = 128;

  /// Keeps panels of `width` columns, a multiple of kStrip, or none for 0. No memory is taken yet.
  Moments(std::size_t columns, std::size_t width);

  std::size_t columns() const noexcept { return columns_; }
  std::size_t width() const noexcept { return width_; }
  std::size_t strips() const noexcept { return starts_.size() - 1; }
  /// How many sums there are once allocate() has been called.
  std::size_t size() const noexcept { return starts_.back(); }

  void allocate() { sums_.resize(size()); }
  void release() { sums_ = std::vector<float>(); }
  /// Empty before allocate().
  std::span<float> sums() noexcept { return sums_; }

  /// Adds whole rows to one strip. Threads may work on different strips at once.
  void add(std::span<const float> rows, std::size_t strip);

  /// The sums of column j with itself and the later columns of its panel.
  std::span<const float> from_diagonal(std::size_t j) const noexcept;

 private:
  std::size_t panel_end(std::size_t column) const noexcept;

  std::size_t columns_;
  std::size_t width_;
  std::vector<std::size_t> starts_{0};  ///< Of each strip, and the end.
  std::vector<float> sums_;
};

}  // namespace quantmill
