// The second moments of one matrix's inputs, within panels of columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace quantmill {

/// It counts as its values times `factor`.
struct WeightedRow {
  const float* values;
  float factor = 1;
};

/// Each column's sum of squares.
std::vector<double> column_squares(std::span<const WeightedRow> rows, std::size_t columns);

/// Stored by columns. Nothing touches what lies above the diagonal, so that takes little memory.
class Square {
 public:
  explicit Square(std::size_t size)
      : size_(size), values_(std::make_unique_for_overwrite<float[]>(size * size)) {}

  std::size_t size() const noexcept { return size_; }
  std::span<float> values() const noexcept { return {values_.get(), size_ * size_}; }
  std::span<float> from_diagonal(std::size_t j) const noexcept {
    return {&values_[j * size_ + j], size_ - j};
  }

 private:
  std::size_t size_;
  std::unique_ptr<float[]> values_;
};

/// Columns whose joint moments are kept, in the reverse order of rounding.
struct Panel {
  std::size_t first;
  std::vector<std::size_t> places;  ///< Of each column, from `first` on.
  Square sums;

  std::size_t size() const noexcept { return places.size(); }
  /// Writes each row's part, weighted and in that order.
  void gather(std::span<const WeightedRow> rows, std::span<float> target, int threads) const;
  /// The L of L·Lᵀ = sums / unit + damping. Empty if there is none.
  std::optional<Square> factor(double unit, double damping, int threads) const;
  /// Of the diagonal, without zeros. The mean would be ruled by a few huge columns.
  double median() const;
};

/// Σ x[i]·x[j] over rows x.
class Moments {
 public:
  /// Rows have `columns` values, a multiple of 32, and panels have `width`, a multiple of 256.
  Moments(std::span<const WeightedRow> rows, std::size_t columns, std::size_t width, int threads);
  /// With `prior` added, scaled to count as `prior_tokens`. Its panels and order are kept.
  Moments(std::span<const WeightedRow> rows, const Moments& prior, double prior_tokens,
          int threads);

  /// About the memory that moments take while they are factored.
  static std::uint64_t working_bytes(std::size_t columns, std::size_t width) noexcept;

  std::size_t columns() const noexcept { return columns_; }
  std::size_t width() const noexcept { return width_; }
  double tokens() const noexcept { return tokens_; }
  /// As Feedback has it.
  std::span<const std::int32_t> order() const noexcept { return order_; }
  std::span<const Panel> panels() const noexcept { return panels_; }

 private:
  void add(std::span<const WeightedRow> rows, const Moments* prior, float share, int threads);

  std::size_t columns_;
  std::size_t width_;
  double tokens_;
  std::vector<std::int32_t> order_;
  std::vector<Panel> panels_;
};

}  // namespace quantmill
