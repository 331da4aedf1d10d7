// Concatenating and stacking.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

/// Its values come in rounds, each of which takes the next run of every part.
class ConcatenatedSource final : public MoveSource {
 public:
  ConcatenatedSource(std::vector<SourcePtr> sources, const Shape& shape, std::size_t axis)
      : MoveSource(std::move(sources), shape), axis_(axis), starts_{0} {
    for (const SourcePtr& part : parts()) {
      const std::uint64_t run = values_from_axis(part->shape(), axis);
      starts_.push_back(starts_.back() + quantmill::byte_size(type(), run));
    }
  }

  /// `axis` is that of the parts from which on their values stay together.
  static SourcePtr make(std::vector<SourcePtr> parts, const Shape& shape, std::size_t axis) {
    const DType type = parts.front()->type();
    if (std::ranges::any_of(parts, [&](const SourcePtr& part) { return part->type() != type; })) {
      for (SourcePtr& part : parts) part = as_floats(std::move(part));
    }
    return std::make_shared<ConcatenatedSource>(std::move(parts), shape, axis);
  }

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    if (blocks.empty()) return;
    const TypeInfo& info = type_info(type());
    const std::uint64_t round = starts_.back();
    const std::uint64_t begin = first / info.block_values * info.block_bytes;
    const std::uint64_t end = begin + blocks.size();
    for (std::size_t i = 0; i < parts().size(); ++i) {
      const std::uint64_t run = starts_[i + 1] - starts_[i];
      // What a part gives to any run of the whole is one run of its own.
      const auto given_before = [&](std::uint64_t at) {
        return at / round * run + std::clamp(at % round, starts_[i], starts_[i + 1]) - starts_[i];
      };
      const auto target_of = [&](std::uint64_t at) {
        return &blocks[at / run * round + starts_[i] + at % run - begin];
      };
      const std::uint64_t from = given_before(begin);
      const std::uint64_t to = given_before(end);
      if (from == to) continue;
      const std::uint64_t from_value = from / info.block_bytes * info.block_values;
      if (from / run == (to - 1) / run) {
        parts()[i]->read(from_value, {target_of(from), to - from}, reader);
        continue;
      }
      const SourceReader::Scratch given(reader, to - from);
      parts()[i]->read(from_value, given.span(), reader);
      for (std::uint64_t at = from; at < to; at += run - at % run) {
        std::memcpy(target_of(at), &given.span()[at - from], std::min(run - at % run, to - at));
      }
    }
  }

  SourcePtr over(std::vector<SourcePtr> parts) const override {
    return make(std::move(parts), shape(), axis_);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("concatenate");
    fingerprinter.add_numbers(axis_, parts().size());
    for (const SourcePtr& part : parts()) fingerprinter.add_source(*part);
  }

 private:
  std::size_t axis_;
  std::vector<std::uint64_t> starts_;  ///< Of each part's run in a round, in bytes; then the end.
};

const Shape& shape_of_first_part(std::span<const SourcePtr> parts) {
  if (parts.empty()) throw Error(ErrorCode::kBadShape, "there are no tensors to join");
  return parts.front()->shape();
}

}  // namespace

SourcePtr concatenate(std::span<const SourcePtr> parts, std::size_t axis) {
  const Shape& first = shape_of_first_part(parts);
  Shape whole = axis < first.rank() ? with_dim(first, axis, 0) : first;
  for (const SourcePtr& part : parts) {
    const Shape& shape = part->shape();
    if (axis >= shape.rank() || axis >= first.rank() ||
        with_dim(shape, axis, first[axis]) != first) {
      throw move_error(*part, fmt::format("joined to {} along axis {}", first.to_string(), axis));
    }
    whole = with_dim(whole, axis, whole[axis] + shape[axis]);
  }
  if (parts.size() == 1) return parts.front();
  return ConcatenatedSource::make({parts.begin(), parts.end()}, whole, axis);
}

SourcePtr stack(std::span<const SourcePtr> parts) {
  const Shape& first = shape_of_first_part(parts);
  for (const SourcePtr& part : parts) {
    if (part->shape() != first) throw move_error(*part, "stacked on " + first.to_string());
  }
  std::vector<std::uint64_t> dims{parts.size()};
  dims.insert(dims.end(), first.dims().begin(), first.dims().end());
  return ConcatenatedSource::make({parts.begin(), parts.end()}, Shape(dims), 0);
}

}  // namespace quantmill
