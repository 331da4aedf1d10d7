#include "quantmill/tools/edit.h"

#include <fmt/core.h>

#include "plan/gguf_output.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/os/paths.h"

namespace quantmill {
namespace {

void add_shard(Plan& plan, const Model& model, const Shard& shard, const Metadata& metadata,
               const std::filesystem::path& path) {
  std::vector<PlannedTensor> tensors;
  for (const NamedTensor& tensor :
       model.tensors().subspan(shard.first_tensor, shard.tensor_count)) {
    tensors.emplace_back(tensor).reason = "copied";
  }
  add_gguf_file(plan.outputs.back(), path, metadata, tensors, plan.warnings);
}

}  // namespace

Plan plan_edit(const Model& model, const Metadata& metadata, const EditOptions& options) {
  check_split_keys(model.metadata(), metadata);
  const std::span shards = model.shards();
  const Mapping* file = shards.empty() ? nullptr : shards[0].bytes.mapping();
  if (file == nullptr || file->span().size() != shards[0].bytes.size()) {
    throw Error(ErrorCode::kInvalidArgument,
                "only a model that is a file of its own can be edited");
  }

  Plan plan;
  plan.inputs = inputs_of(model, options.other_inputs);
  Output& output = plan.outputs.emplace_back();
  if (options.output.empty()) {
    output.name = file->path();
    output.replace = options.force ? Replace::kAnyFileOrInput : Replace::kOwnInput;
    add_shard(plan, model, shards[0], metadata, output.name);
    if (is_link(output.name)) {
      plan.warnings.push_back(
          fmt::format("{} is a link; an edited copy takes its place, and its target stays as it is",
                      output.name.string()));
    }
    return finished(std::move(plan));
  }

  output.name = shards.size() == 1 ? options.output : shard_prefix(options.output);
  output.replace = options.force ? Replace::kAnyFile : Replace::kNothing;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    add_shard(plan, model, shards[i], i == 0 ? metadata : shards[i].metadata,
              shards.size() == 1 ? output.name
                                 : ShardName{output.name.string(), i, shards.size()}.path());
  }
  return finished(std::move(plan));
}

}  // namespace quantmill
