#include "quantmill/tools/shards.h"

#include <algorithm>

#include "plan/gguf_output.h"
#include "quantmill/gguf/shards.h"

namespace quantmill {
namespace {

Plan plan_copy(const Model& model, const std::filesystem::path& name, const Sharding& sharding,
               Replace replace) {
  std::vector<PlannedTensor> tensors;
  tensors.reserve(model.tensors().size());
  for (const NamedTensor* tensor : unsplit_order(model)) {
    tensors.emplace_back(*tensor).reason = "copied";
  }
  if (sharding.by == Sharding::By::kSource) {
    std::ranges::stable_sort(tensors, {}, [](const PlannedTensor& t) { return t.source.shard; });
  }
  Plan plan;
  plan.inputs = inputs_of(model);
  plan.outputs.push_back(gguf_output(name, without_split_keys(model.metadata()), std::move(tensors),
                                     sharding, plan.warnings));
  plan.outputs.back().replace = replace;
  return finished(std::move(plan));
}

}  // namespace

Plan plan_split(const Model& model, const std::filesystem::path& prefix, const Sharding& sharding,
                bool force) {
  return plan_copy(model, prefix, sharding, force ? Replace::kAnyFile : Replace::kModel);
}

Plan plan_merge(const Model& model, const std::filesystem::path& output, bool force) {
  return plan_copy(model, output, {}, force ? Replace::kAnyFile : Replace::kNothing);
}

}  // namespace quantmill
