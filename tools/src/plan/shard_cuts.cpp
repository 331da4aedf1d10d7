#include "plan/shard_cuts.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

using Sizes = std::vector<std::size_t>;

/// The size of a shard's file as tensors join it.
class ShardMeter {
 public:
  ShardMeter(const Metadata& model, bool is_first)
      : alignment_(alignment_of(model)),
        header_(lay_out(shard_metadata(model, is_first ? 0 : 1, 2, 0), {}).header.size()) {}

  ShardMeter with(const PlannedTensor& tensor) const {
    ShardMeter more = *this;
    // Its entry in the table: name, rank, dimensions, type and offset.
    more.header_ += 8 + tensor.name.size() + 4 + 8 * tensor.shape().rank() + 4 + 8;
    more.data_ += padded(tensor.byte_size());
    return more;
  }

  std::uint64_t bytes() const { return padded(header_) + data_; }

 private:
  std::uint64_t padded(std::uint64_t size) const {
    return (size + alignment_ - 1) / alignment_ * alignment_;
  }

  std::uint64_t alignment_;
  std::uint64_t header_;
  std::uint64_t data_ = 0;
};

Sizes cut_as_source(std::span<const PlannedTensor> tensors) {
  Sizes sizes(1);
  std::size_t shard = 0;
  for (const PlannedTensor& tensor : tensors) {
    if (tensor.source.shard != shard) sizes.push_back(0);
    shard = tensor.source.shard;
    ++sizes.back();
  }
  return sizes;
}

Sizes cut_by_count(std::size_t tensors, std::uint64_t limit) {
  Sizes sizes(tensors / limit, limit);
  if (tensors % limit != 0 || sizes.empty()) sizes.push_back(tensors % limit);
  return sizes;
}

Sizes cut_by_bytes(const Metadata& metadata, std::span<const PlannedTensor> tensors,
                   const Sharding& sharding) {
  const ShardMeter first(metadata, true);
  const ShardMeter later(metadata, false);
  if (first.bytes() > sharding.limit) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("the metadata alone needs {}, which is more than the limit of {}",
                            format_size(first.bytes()), format_size(sharding.limit)));
  }
  Sizes sizes(1);
  ShardMeter shard = sharding.metadata_shard ? later : first;
  for (const PlannedTensor& tensor : tensors) {
    // A first tensor that fits only without the metadata leaves that a shard of its own.
    const bool moving_helps = sizes.back() > 0 || later.with(tensor).bytes() <= sharding.limit;
    if (shard.with(tensor).bytes() > sharding.limit && moving_helps) {
      sizes.push_back(0);
      shard = later;
    }
    shard = shard.with(tensor);
    ++sizes.back();
  }
  return sizes;
}

/// Cuts a sequence of items, given by its running totals from 0 on, into `parts` runs. The largest
/// is as small as can be, and within that each is near the mean. Returns where each run ends.
std::vector<std::size_t> balanced_ends(const std::vector<std::uint64_t>& totals,
                                       std::size_t parts) {
  const std::size_t items = totals.size() - 1;
  // For each start, the fewest runs of at most `largest` that hold the rest.
  const auto runs_needed = [&](std::uint64_t largest) {
    std::vector<std::size_t> runs(items + 1);
    for (std::size_t start = items; start-- > 0;) {
      const std::size_t end =
          std::ranges::upper_bound(totals, totals[start] + largest) - totals.begin() - 1;
      runs[start] = end == start ? items + 1 : runs[end] + 1;
    }
    return runs;
  };
  std::uint64_t largest = totals.back();
  for (std::uint64_t least = 0; least < largest;) {
    const std::uint64_t middle = std::midpoint(least, largest);
    if (runs_needed(middle)[0] <= parts) {
      largest = middle;
    } else {
      least = middle + 1;
    }
  }

  const std::vector<std::size_t> runs = runs_needed(largest);
  std::vector<std::size_t> ends;
  for (std::size_t start = 0; parts-- > 0; start = ends.back()) {
    const std::uint64_t aim = totals[start] + (totals.back() - totals[start]) / (parts + 1);
    const auto miss = [&](std::size_t end) {
      return std::max(aim, totals[end]) - std::min(aim, totals[end]);
    };
    std::size_t end = start + 1;
    while (runs[end] > parts) ++end;
    while (end + parts < items && totals[end + 1] - totals[start] <= largest &&
           miss(end + 1) < miss(end)) {
      ++end;
    }
    ends.push_back(end);
  }
  return ends;
}

Sizes cut_by_layers(const Metadata& metadata, std::span<const PlannedTensor> tensors,
                    const Sharding& sharding) {
  // What precedes the first layer and what follows the last belong to those layers.
  std::vector<std::size_t> starts{0};
  std::vector<std::uint64_t> totals{0};
  ShardMeter meter(metadata, !sharding.metadata_shard);
  std::optional<std::uint32_t> current;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto layer = layer_of(tensors[i].name);
    if (layer && current && layer != current) {
      starts.push_back(i);
      totals.push_back(meter.bytes());
    }
    if (layer) current = layer;
    meter = meter.with(tensors[i]);
  }
  const std::size_t layers = current ? starts.size() : 0;
  if (layers < sharding.limit) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{} shards need as many layers, but the model has {} (blk.N.)",
                            sharding.limit, layers));
  }
  starts.push_back(tensors.size());
  totals.push_back(meter.bytes());

  Sizes sizes;
  std::size_t start = 0;
  for (const std::size_t end : balanced_ends(totals, sharding.limit)) {
    sizes.push_back(starts[end] - starts[start]);
    start = end;
  }
  return sizes;
}

}  // namespace

std::vector<std::uint32_t> pipeline_order(std::span<const PlannedTensor> tensors) {
  std::vector<std::int64_t> stages;
  stages.reserve(tensors.size());
  for (const PlannedTensor& tensor : tensors) {
    const auto layer = layer_of(tensor.name);
    const bool is_head = tensor.name.starts_with("output") || tensor.name.starts_with("cls");
    stages.push_back(layer ? std::int64_t{*layer} : is_head ? INT64_MAX : -1);
  }
  std::vector<std::uint32_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t place) { return stages[place]; });
  return order;
}

Sizes shard_sizes(const Metadata& metadata, std::span<const PlannedTensor> tensors,
                  const Sharding& sharding) {
  using By = Sharding::By;
  if (sharding.by != By::kSource && sharding.limit == 0) {
    throw Error(ErrorCode::kInvalidArgument, "the limit for shards must be at least 1");
  }
  Sizes sizes = sharding.by == By::kSource    ? cut_as_source(tensors)
                : sharding.by == By::kTensors ? cut_by_count(tensors.size(), sharding.limit)
                : sharding.by == By::kBytes   ? cut_by_bytes(metadata, tensors, sharding)
                                              : cut_by_layers(metadata, tensors, sharding);
  if (sharding.metadata_shard && sizes.front() > 0) sizes.insert(sizes.begin(), 0);
  return sizes;
}

}  // namespace quantmill
