#include "quantmill/tools/shards.h"

#include <algorithm>
#include <numeric>

#include "plan/gguf_output.h"

namespace quantmill {
namespace {

/// The tensors' places, in the order that they had before a split by layers, if there was one.
std::vector<std::size_t> original_order(const Model& model) {
  std::vector<std::size_t> order(model.tensors().size());
  std::iota(order.begin(), order.end(), 0);
  const Value* record = model.metadata().find(kSplitOrderKey);
  if (record != nullptr && record->type_name() == "u32[]" && record->size() == order.size()) {
    const auto earlier = record->to_vector<std::uint32_t>();
    std::ranges::stable_sort(order, {}, [&](std::size_t place) { return earlier[place]; });
  }
  return order;
}

Plan plan_copy(const Model& model, const std::filesystem::path& name, const Sharding& sharding,
               Replace replace) {
  std::vector<PlannedTensor> tensors;
  tensors.reserve(model.tensors().size());
  for (const std::size_t place : original_order(model)) {
    tensors.emplace_back(model.tensors()[place]).reason = "copied";
  }
  if (sharding.by == Sharding::By::kSource) {
    std::ranges::stable_sort(tensors, {}, [](const PlannedTensor& t) { return t.source.shard(); });
  }
  Plan plan;
  plan.inputs = inputs_of(model);
  plan.outputs.push_back(
      gguf_output(name, whole_metadata(model), std::move(tensors), sharding, plan.warnings));
  plan.outputs.back().replace = replace;
  return finished(std::move(plan));
}

}  // namespace

Plan plan_split(const Model& model, const std::filesystem::path& prefix, const Sharding& sharding,
                bool force) {
  return plan_copy(model, prefix, sharding, force ? Replace::kAnyFile : Replace::kAllButFloatModel);
}

Plan plan_merge(const Model& model, const std::filesystem::path& output, bool force) {
  return plan_copy(model, output, {}, force ? Replace::kAnyFile : Replace::kNothing);
}

}  // namespace quantmill
