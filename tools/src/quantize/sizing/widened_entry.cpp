#include "quantize/sizing/widened_entry.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "importance/encoder_weights.h"
#include "quantmill/tensor/pages.h"

namespace quantmill {
namespace {

static_assert(Widening::kGroup == Feedback::kGroup);

StoredFeedback widened_feedback(const StoredFeedback& stored, std::uint64_t width) {
  std::vector<std::int32_t> order(width / Feedback::kGroup);
  for (std::size_t i = 0; i < order.size(); ++i)
    order[i] = static_cast<std::int32_t>(i % (stored.width / Feedback::kGroup));

  populate_pages(stored.pivots.bytes());
  const std::span both = stored.pivots.values<float>();
  std::vector<float> pivots(2 * width, kIdleWeight);
  std::ranges::copy(both.first(both.size() / 2), pivots.begin());
  std::ranges::copy(both.subspan(both.size() / 2), std::span(pivots).subspan(width).begin());
  release_pages_around(stored.pivots.bytes());

  return {.width = stored.width,
          .order = Tensor::from_values(Shape{order.size()}, order),
          .pivots = Tensor::from_values(Shape{2, width}, pivots),
          .carry = stored.carry,
          .padding_values =
              Feedback::carry_values(width, stored.width) - stored.carry.shape().elements()};
}

}  // namespace

std::shared_ptr<const Widening::Orders> rounding_orders(const Importance& entry,
                                                        const Shape& shape) {
  if (!entry.feedback || entry.feedback->size() != shape.matrices() ||
      shape.row_length() % Feedback::kGroup != 0) {
    return nullptr;
  }
  const auto orders = std::make_shared<Widening::Orders>();
  for (const std::optional<StoredFeedback>& stored : *entry.feedback) {
    std::vector<std::uint32_t>& order = orders->emplace_back(shape.row_length() / Feedback::kGroup);
    std::iota(order.begin(), order.end(), 0U);
    if (!stored) continue;
    populate_pages(stored->order.bytes());
    const std::span in_panels = stored->order.values<std::int32_t>();
    const std::size_t panel = stored->width / Feedback::kGroup;
    for (std::size_t i = 0; i < order.size(); ++i)
      order[i] = static_cast<std::uint32_t>(i / panel * panel + in_panels[i]);
    release_pages_around(stored->order.bytes());
  }
  return orders;
}

ImportancePtr widened_entry(const Importance& entry, const Shape& shape, const Widening& how) {
  const std::uint64_t length = shape.row_length();
  const auto widened = std::make_shared<Importance>(entry);
  if (shape.matrices() % entry.counts.size() != 0) widened->counts = {1};
  std::vector<float> sums(shape.matrices() * how.width);
  std::vector<float> weights(length);
  for (std::uint64_t matrix = 0; matrix < shape.matrices(); ++matrix) {
    entry.read(matrix * length, weights);
    const float count = widened->counts[matrix * widened->counts.size() / shape.matrices()];
    for (std::uint64_t i = 0; i < how.width; ++i) {
      const std::uint64_t group = i / Widening::kGroup;
      const std::uint64_t from = how.orders && i < length ? (*how.orders)[matrix][group] : group;
      sums[matrix * how.width + i] =
          count *
          (i < length ? weights[from * Widening::kGroup + i % Widening::kGroup] : kIdleWeight);
    }
  }
  widened->sums = Bytes::copy_of(std::as_bytes(std::span(sums)));
  widened->feedback = nullptr;
  if (!how.orders) return widened;
  const auto feedback = std::make_shared<MatrixFeedback>(*entry.feedback);
  for (std::optional<StoredFeedback>& stored : *feedback) {
    if (stored) stored = widened_feedback(*stored, how.width);
  }
  widened->feedback = feedback;
  return widened;
}

}  // namespace quantmill
