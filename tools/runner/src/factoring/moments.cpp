#include "factoring/moments.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "factoring/panel_factors.h"
#include "linear_algebra.h"
#include "quantmill/quant/feedback.h"
#include "quantmill/quant/parallel.h"
#include "runner/vector_math.h"

namespace quantmill {
namespace {

constexpr std::size_t kGroup = Feedback::kGroup;
/// A thread sums a strip of columns over this many rows at a time.
constexpr std::size_t kMomentStrip = 128;
constexpr std::size_t kRowsSummedAtOnce = 512;

/// The groups with the largest inputs come first, so that the most columns are left to make up for
/// their errors. Groups stay within their block of `block_groups`, which is ordered likewise.
void order_groups(std::span<const double> squares, std::size_t block_groups,
                  std::span<std::int32_t> order) {
  const auto size_of = [&](std::size_t first_group, std::size_t groups) {
    const auto part = squares.subspan(first_group * kGroup, groups * kGroup);
    return std::accumulate(part.begin(), part.end(), 0.0);
  };
  std::vector<std::tuple<double, std::size_t, double, std::int32_t>> keys;
  for (std::size_t group = 0; group < order.size(); ++group) {
    const std::size_t block = group / block_groups;
    keys.emplace_back(-size_of(block * block_groups, block_groups), block, -size_of(group, 1),
                      group);
  }
  std::ranges::sort(keys);
  std::ranges::transform(keys, order.begin(), [](const auto& key) { return std::get<3>(key); });
}

}  // namespace

std::vector<double> column_squares(std::span<const WeightedRow> rows, std::size_t columns) {
  std::vector<double> sums(columns);
  for (const WeightedRow& row : rows)
    add_squares({row.values, columns}, row.factor * row.factor, sums);
  return sums;
}

void Panel::gather(std::span<const WeightedRow> rows, std::span<float> target, int threads) const {
  parallel_for(rows.size(), threads, [&](std::size_t row) {
    // A group's columns stay together, from the last to the first.
    for (std::size_t j = 0; j < size(); j += kGroup) {
      float* group = &target[row * size() + places[j + kGroup - 1]];
      const float* values = rows[row].values + first + j;
      const float factor = rows[row].factor;
      for (std::size_t k = 0; k < kGroup; ++k) group[k] = values[kGroup - 1 - k] * factor;
    }
  });
}

std::optional<Square> Panel::factor(double unit, double damping, int threads) const {
  Square result(size());
  const auto scale = static_cast<float>(1 / unit);
  for (std::size_t j = 0; j < size(); ++j) {
    const std::span column = result.from_diagonal(j);
    std::ranges::transform(sums.from_diagonal(j), column.begin(),
                           [scale](float sum) { return sum * scale; });
    // The share of a column's own moment covers the rounding of its sums.
    column[0] = static_cast<float>(column[0] * 1.001 + damping);
  }
  const BlasThreads own_threads(threads, size());
  if (!factor_cholesky(result.values(), size())) return std::nullopt;
  return result;
}

double Panel::median() const {
  std::vector<float> squares;
  for (std::size_t j = 0; j < size(); ++j) {
    if (const float square = sums.from_diagonal(j)[0]; square > 0) squares.push_back(square);
  }
  if (squares.empty()) return 0;
  const auto middle = squares.begin() + std::ssize(squares) / 2;
  std::ranges::nth_element(squares, middle);
  return *middle;
}

Moments::Moments(std::span<const WeightedRow> rows, std::size_t columns, std::size_t width,
                 int threads)
    : columns_(columns),
      width_(width),
      tokens_(static_cast<double>(rows.size())),
      order_(columns / kGroup) {
  std::vector<double> squares = column_squares(rows, columns);
  std::ranges::replace_if(
      squares, [](double square) { return !(square >= 0); }, 0.0);
  for (std::size_t first = 0; first < columns; first += width) {
    const std::size_t size = std::min(width, columns - first);
    order_groups(std::span(squares).subspan(first, size), columns % 256 == 0 ? 256 / kGroup : 1,
                 std::span(order_).subspan(first / kGroup, size / kGroup));
  }
  add(rows, nullptr, 0, threads);
}

Moments::Moments(std::span<const WeightedRow> rows, const Moments& prior, double prior_tokens,
                 int threads)
    : columns_(prior.columns_),
      width_(prior.width_),
      tokens_(static_cast<double>(rows.size()) + prior_tokens),
      order_(prior.order_) {
  add(rows, &prior, static_cast<float>(prior_tokens / prior.tokens_), threads);
}

// The sums, the best factor so far and the next one, and the carry are each half a square.
std::uint64_t Moments::working_bytes(std::size_t columns, std::size_t width) noexcept {
  return std::uint64_t{2} * sizeof(float) * columns * std::min(columns, width);
}

void Moments::add(std::span<const WeightedRow> rows, const Moments* prior, float share,
                  int threads) {
  std::vector<float> gathered;
  for (std::size_t first = 0; first < columns_; first += width_) {
    const std::size_t size = std::min(width_, columns_ - first);
    const Panel& panel = panels_.emplace_back(Panel{
        first, reversed_places(order().subspan(first / kGroup, size / kGroup)), Square(size)});
    for (std::size_t j = 0; j < size; ++j) {
      // A strip's products start at the top of its first column.
      const std::size_t top = j / kMomentStrip * kMomentStrip;
      std::ranges::fill(panel.sums.values().subspan(j * size + top, size - top), 0.0F);
      if (prior == nullptr) continue;
      std::ranges::transform(prior->panels_[panels_.size() - 1].sums.from_diagonal(j),
                             panel.sums.from_diagonal(j).begin(),
                             [share](float sum) { return sum * share; });
    }
    for (std::size_t done = 0; done < rows.size(); done += kRowsSummedAtOnce) {
      const std::size_t count = std::min(kRowsSummedAtOnce, rows.size() - done);
      gathered.resize(count * size);
      panel.gather(rows.subspan(done, count), gathered, threads);
      parallel_for((size + kMomentStrip - 1) / kMomentStrip, threads, [&](std::size_t strip) {
        const std::size_t left = strip * kMomentStrip;
        add_outer_products({&gathered[left], count, size - left, size},
                           {&gathered[left], count, std::min(kMomentStrip, size - left), size},
                           panel.sums.from_diagonal(left).data(), size);
      });
    }
  }
}

}  // namespace quantmill
