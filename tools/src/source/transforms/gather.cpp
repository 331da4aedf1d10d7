// Reshaping, slicing and regrouping, which all pick runs of one source by strides.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

/// Nested loops over runs of a source, in values.
struct GatherLoops {
  struct Loop {
    std::uint64_t count;
    std::uint64_t stride;
  };

  std::uint64_t start = 0;
  std::uint64_t run = 0;
  std::vector<Loop> loops = {};  ///< The innermost comes first.

  /// Makes the runs as long as they can be.
  void simplify() {
    std::erase_if(loops, [](const Loop& loop) { return loop.count == 1; });
    for (; !loops.empty() && loops.front().stride == run; loops.erase(loops.begin())) {
      run *= loops.front().count;
    }
  }

  bool moves_whole(std::uint64_t block) const noexcept {
    return start % block == 0 && run % block == 0 &&
           std::ranges::all_of(loops, [&](const Loop& loop) { return loop.stride % block == 0; });
  }

  std::uint64_t start_of_run(std::uint64_t number) const noexcept {
    std::uint64_t place = start;
    for (const Loop& loop : loops) {
      place += number % loop.count * loop.stride;
      number /= loop.count;
    }
    return place;
  }
};

SourcePtr gather_runs(SourcePtr source, const Shape& shape, GatherLoops loops);

class GatherSource final : public MoveSource {
 public:
  GatherSource(SourcePtr source, const Shape& shape, GatherLoops loops)
      : MoveSource({std::move(source)}, shape),
        loops_(std::move(loops)),
        block_values_(block_values(type())),
        block_bytes_(block_bytes(type())) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    constexpr std::size_t kBatch = 4096;
    const SourceReader::Scratch batch(reader, kBatch * sizeof(Copy));
    const std::span<Copy> copies = batch.span<Copy>();
    for (std::size_t done = 0; done < blocks.size();) {
      std::size_t count = 0;
      for (; count < kBatch && done < blocks.size(); ++count) {
        const std::uint64_t lead = first % loops_.run;
        const std::size_t size =
            std::min<std::uint64_t>(bytes_of(loops_.run - lead), blocks.size() - done);
        copies[count] = {bytes_of(loops_.start_of_run(first / loops_.run) + lead),
                         blocks.subspan(done, size)};
        first += loops_.run - lead;
        done += size;
      }
      carry_out(copies.first(count), reader);
    }
  }

  SourcePtr over(std::vector<SourcePtr> parts) const override {
    return gather_runs(std::move(parts.front()), shape(), loops_);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("gather");
    fingerprinter.add_numbers(loops_.start, loops_.run);
    fingerprinter.add_content(std::as_bytes(std::span(loops_.loops)));
    fingerprinter.add_source(*parts().front());
  }

 private:
  struct Copy {
    std::uint64_t from;  ///< In bytes of the source.
    std::span<std::byte> to;

    std::uint64_t end() const noexcept { return from + to.size(); }
  };

  std::uint64_t bytes_of(std::uint64_t values) const noexcept {
    return values / block_values_ * block_bytes_;
  }

  /// Reads neighbours at once. That takes in gaps, where they are cheaper than another read.
  void carry_out(std::span<Copy> copies, SourceReader& reader) const {
    constexpr std::uint64_t kWindowBytes = 512 << 10;
    const std::uint64_t gap = std::clamp<std::uint64_t>(bytes_of(loops_.run), 4 << 10, 64 << 10);
    std::ranges::sort(copies, {}, &Copy::from);
    while (!copies.empty()) {
      const std::uint64_t from = copies.front().from;
      std::size_t count = 1;
      while (count < copies.size() && copies[count].from - copies[count - 1].end() <= gap &&
             copies[count].end() - from <= kWindowBytes) {
        ++count;
      }
      const std::uint64_t first = from / block_bytes_ * block_values_;
      if (count == 1) {
        parts().front()->read(first, copies.front().to, reader);
      } else {
        const SourceReader::Scratch window(reader, copies[count - 1].end() - from);
        parts().front()->read(first, window.span(), reader);
        for (const Copy& copy : copies.first(count)) {
          std::memcpy(copy.to.data(), &window.span()[copy.from - from], copy.to.size());
        }
      }
      copies = copies.subspan(count);
    }
  }

  GatherLoops loops_;
  std::uint64_t block_values_;
  std::uint64_t block_bytes_;
};

SourcePtr gather_runs(SourcePtr source, const Shape& shape, GatherLoops loops) {
  loops.simplify();
  if (shape == source->shape() && loops.loops.empty()) return source;
  const std::uint64_t block = block_values(source->type());
  if (!loops.moves_whole(block) || shape.row_length() % block != 0) {
    source = as_floats(std::move(source));
  }
  return std::make_shared<GatherSource>(std::move(source), shape, std::move(loops));
}

/// The loop over all axes before `axis`.
GatherLoops::Loop loop_before_axis(const Shape& shape, std::size_t axis) {
  const std::uint64_t stride = values_from_axis(shape, axis);
  return {stride == 0 ? 0 : shape.elements() / stride, stride};
}

}  // namespace

SourcePtr reshape(SourcePtr source, const Shape& shape) {
  if (shape.elements() != source->shape().elements()) {
    throw move_error(*source, "seen as " + shape.to_string());
  }
  return gather_runs(std::move(source), shape, {.run = shape.elements()});
}

SourcePtr slice(SourcePtr source, std::size_t axis, std::uint64_t start, std::uint64_t count,
                std::uint64_t step) {
  const Shape whole = source->shape();
  if (axis >= whole.rank() || step == 0 || start > whole[axis] ||
      (count > 0 && (start == whole[axis] || count - 1 > (whole[axis] - 1 - start) / step))) {
    throw move_error(*source, fmt::format("cut to {} items of axis {}, from {} on and {} apart",
                                          count, axis, start, step));
  }
  const std::uint64_t item = values_from_axis(whole, axis + 1);
  return gather_runs(std::move(source), with_dim(whole, axis, count),
                     {start * item, item, {{count, step * item}, loop_before_axis(whole, axis)}});
}

SourcePtr regroup(SourcePtr source, std::size_t axis, std::uint64_t a, std::uint64_t b,
                  std::uint64_t groups) {
  const Shape whole = source->shape();
  if (axis >= whole.rank() || a == 0 || b == 0 || groups == 0 || whole[axis] % groups != 0 ||
      whole[axis] / groups % a != 0 || whole[axis] / groups / a % b != 0) {
    throw move_error(*source,
                     fmt::format("seen as {} x {} x {} runs along axis {}", groups, a, b, axis));
  }
  const GatherLoops::Loop before = loop_before_axis(whole, axis);
  const std::uint64_t run = before.stride / groups / a / b;
  return gather_runs(std::move(source), whole,
                     {0, run, {{a, b * run}, {b, run}, {groups, a * b * run}, before}});
}

}  // namespace quantmill
