#include <fmt/core.h>

#include <algorithm>

#include "model/keys.h"
#include "quantmill/tools/budget/memory.h"
#include "quantmill/tools/report/ladder.h"
#include "quantmill/tools/summary.h"
#include "report/evaluation_file.h"
#include "report/rungs.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// Publishers put each shard set in a folder of its own. Hidden folders hold partial files.
std::vector<std::filesystem::path> gguf_files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code failure;
  for (std::filesystem::recursive_directory_iterator entry(folder, failure), end;
       !failure && entry != end; entry.increment(failure)) {
    const std::string name = lower_case(entry->path().filename().string());
    const bool is_hidden = name.starts_with('.') || contains(name, ".quantmill-");
    if (is_hidden || entry.depth() > 0) entry.disable_recursion_pending();
    if (!is_hidden && name.ends_with(".gguf")) files.push_back(entry->path());
  }
  if (failure)
    throw Error(ErrorCode::kIo, fmt::format("{}: {}", folder.string(), failure.message()));
  std::ranges::sort(files);
  return files;
}

void add_rung(Ladder& ladder, const std::filesystem::path& path) {
  const auto stamp = FileStamp::of(path);
  const auto is_this = [&](const Input& input) { return stamp && input.stamp.same_file(*stamp); };
  if (std::ranges::any_of(ladder.inputs, is_this)) return;
  const Model model = Model::open(path);
  std::ranges::copy(inputs_of(model), std::back_inserter(ladder.inputs));
  if (kind_of(model.metadata()).starts_with("imatrix")) return;

  const ModelSummary summary = summarize(model);
  Rung rung{.path = model.shards().front().name,
            .bytes = summary.file_bytes,
            .shards = model.shards().size(),
            .bits_per_weight = summary.total.bits_per_weight()};
  describe_rung(rung, model.metadata());
  try {
    if (ladder.context.ctx > 0)
      rung.memory_bytes = estimate_memory(model, ladder.context).total_bytes();
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  ladder.rungs.push_back(std::move(rung));
}

}  // namespace

Ladder read_ladder(std::span<const std::filesystem::path> files, const LadderOptions& options) {
  Ladder ladder{.rungs = {}, .context = options.context};
  for (const std::filesystem::path& given : files) {
    std::error_code left_to_opening;
    const bool is_folder = std::filesystem::is_directory(given, left_to_opening);
    for (const auto& path : is_folder ? gguf_files_in(given) : std::vector{given})
      add_rung(ladder, path);
  }
  if (ladder.rungs.empty()) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{}there is no GGUF model to report on",
                            files.size() == 1 ? files.front().string() + ": " : ""));
  }
  arrange_rungs(ladder.rungs);
  for (const std::filesystem::path& path : options.evaluations) add_evaluation(ladder, path);
  return ladder;
}

}  // namespace quantmill
