// Appending zeros along an axis.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

/// Its values come in slabs: the items of one part of the axis, and then zeros. In every type,
/// bytes of zero hold values of zero.
class WidenedSource final : public MoveSource {
 public:
  WidenedSource(const SourcePtr& source, std::size_t axis, const Widening& how)
      : MoveSource({source}, with_dim(source->shape(), axis, how.parts * how.width)),
        axis_(axis),
        how_(how),
        item_values_(values_from_axis(shape(), axis + 1)),
        given_(source->shape()[axis] / how.parts * item_values_),
        slab_(how.width * item_values_) {}

  static SourcePtr make(SourcePtr source, std::size_t axis, const Widening& how) {
    const std::uint64_t items =
        std::gcd(source->shape()[axis] / how.parts, how.orders ? Widening::kGroup : how.width);
    const std::uint64_t run =
        std::gcd(items, how.width) * values_from_axis(source->shape(), axis + 1);
    if (run % block_values(source->type()) != 0) source = as_floats(std::move(source));
    return std::make_shared<WidenedSource>(source, axis, how);
  }

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    if (blocks.empty()) return;
    const TypeInfo& info = type_info(type());
    const auto bytes = [&](std::uint64_t values) {
      return values / info.block_values * info.block_bytes;
    };
    const std::uint64_t end = first + blocks.size() / info.block_bytes * info.block_values;
    // Where slabs are rows, all of them are fetched with one read.
    const bool is_by_rows = item_values_ == 1;
    const std::uint64_t rows_first = first / slab_ * given_;
    const SourceReader::Scratch rows(
        reader, is_by_rows ? bytes((end + slab_ - 1) / slab_ * given_ - rows_first) : 0);
    if (is_by_rows) parts().front()->read(rows_first, rows.span(), reader);

    for (std::uint64_t at = first; at < end;) {
      const auto [from, most] = run_at(at);
      const std::uint64_t count = std::min(most, end - at);
      const std::span target = blocks.subspan(bytes(at - first), bytes(count));
      if (at % slab_ >= given_) {
        std::memset(target.data(), 0, target.size());
      } else if (is_by_rows) {
        std::memcpy(target.data(), &rows.span()[bytes(from - rows_first)], target.size());
      } else {
        parts().front()->read(from, target, reader);
      }
      at += count;
    }
  }

  SourcePtr over(std::vector<SourcePtr> parts) const override {
    return make(std::move(parts.front()), axis_, how_);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("widen");
    fingerprinter.add_numbers(axis_, how_.parts, how_.orders ? how_.orders->size() : 0);
    if (how_.orders) {
      for (const std::vector<std::uint32_t>& order : *how_.orders)
        fingerprinter.add_content(std::as_bytes(std::span(order)));
    }
    fingerprinter.add_source(*parts().front());
  }

 private:
  /// Where the value at `at` lies in the source, and how many follow it there or are zeros too.
  std::pair<std::uint64_t, std::uint64_t> run_at(std::uint64_t at) const {
    const std::uint64_t start = at / slab_ * given_;
    const std::uint64_t offset = at % slab_;
    if (offset >= given_) return {0, slab_ - offset};
    if (!how_.orders) return {start + offset, given_ - offset};
    const std::uint64_t group = Widening::kGroup * item_values_;
    const auto& order = (*how_.orders)[at / (shape().elements() / how_.orders->size())];
    return {start + order[offset / group] * group + offset % group, group - offset % group};
  }

  std::size_t axis_;
  Widening how_;
  std::uint64_t item_values_;
  std::uint64_t given_;  ///< The values of a slab that come from the source.
  std::uint64_t slab_;
};

bool are_orders_of(const Widening::Orders& orders, const Shape& shape, std::size_t axis,
                   std::uint64_t items) {
  std::vector<std::uint32_t> plain(items / Widening::kGroup);
  std::iota(plain.begin(), plain.end(), 0U);
  const std::uint64_t outer = shape.elements() / values_from_axis(shape, axis);
  return items % Widening::kGroup == 0 && !orders.empty() && outer % orders.size() == 0 &&
         std::ranges::all_of(orders, [&](std::vector<std::uint32_t> order) {
           std::ranges::sort(order);
           return order == plain;
         });
}

}  // namespace

SourcePtr widen(SourcePtr source, std::size_t axis, const Widening& how) {
  const Shape& shape = source->shape();
  if (axis >= shape.rank() || shape.elements() == 0 || how.parts == 0 ||
      shape[axis] % how.parts != 0 || shape[axis] / how.parts > how.width ||
      (how.orders && !are_orders_of(*how.orders, shape, axis, shape[axis] / how.parts))) {
    throw move_error(*source,
                     fmt::format("widened to {} × {} along axis {}", how.parts, how.width, axis));
  }
  return WidenedSource::make(std::move(source), axis, how);
}

}  // namespace quantmill
