#include "quantmill/tools/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "budget/rounding_trial.h"
#include "plan/text_output.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/summary.h"
#include "quantmill/tools/text/sizes.h"
#include "report/report_page.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// Pages get passed around, so they name files without their folders.
std::string name_for_page(const Model& model) {
  const auto files = model.mappings();
  return files.empty() ? "a model in memory" : files.front()->path().filename().string();
}

Output page_output(const std::filesystem::path& page, std::string html, bool force) {
  const std::string extension = lower_case(page.extension().string());
  Output output = text_output(page, std::move(html));
  // A mistyped command must not put a page in the place of a model.
  if (extension == ".html" || extension == ".htm") output.replace = Replace::kWritableFile;
  if (force) output.replace = Replace::kAnyFile;
  return output;
}

std::optional<double> sampled_error(const PlannedTensor& tensor, Effort effort) {
  if (tensor.is_copy() || tensor.shape().elements() == 0 ||
      type_info(tensor.type).kind == TypeKind::kInteger) {
    return 0.0;
  }
  const RoundingTrial sample(*tensor.source.values, tensor.importance.get());
  const std::optional<double> error = sample.squared_error(tensor.type, effort);
  if (!error || *error == 0) return error;
  return std::sqrt(*error / sample.squared_signal());
}

ReportedModel reported_output(const Output& output, Effort effort, int threads) {
  ReportedModel model{
      output.files.front().path.filename().string(), output.byte_size(),
      "Error is that of a tensor's product with a typical input, relative to the product's size. "
      "It is estimated on a sample of rows, with any importance and error feedback."};
  std::uint64_t source_bytes = 0;
  for (const PlannedTensor& tensor : output.tensors) {
    model.tensors.push_back(
        {tensor.name, tensor.shape(), tensor.source.stored_type, tensor.type, {}, tensor.reason});
    source_bytes += tensor.source.stored_bytes();
  }
  parallel_for(output.tensors.size(), threads, [&](std::size_t i) {
    model.tensors[i].relative_error = sampled_error(output.tensors[i], effort);
  });
  model.facts.emplace_back("Source", format_size(source_bytes));
  if (!output.preset.empty()) model.facts.emplace_back("Preset", output.preset);
  if (output.files.size() > 1) {
    model.facts.emplace_back("Shards", std::to_string(output.files.size()));
  }
  return model;
}

ReportedModel reported_diff(const Model& before, const Model& after, const ModelDiff& difference) {
  ReportedModel model{name_for_page(after), summarize(after).file_bytes,
                      fmt::format("Error is the root mean square of the difference from {}, "
                                  "relative to that of its values. All values count alike.",
                                  name_for_page(before))};
  std::map<std::string_view, const TensorDiff*> pairs;
  for (const TensorDiff& pair : difference.tensors) pairs.emplace(pair.after.name(), &pair);
  std::map<std::string_view, const ComparedTensor*> sources;
  for (const TensorDiff& pair : difference.tensors)
    sources.emplace(pair.after.name(), &pair.before);
  for (const UnmatchedTensor& tensor : difference.unmatched) {
    if (tensor.before) sources.emplace(tensor.name, &*tensor.before);
  }
  for (const NamedTensor& tensor : after.tensors()) {
    ReportedTensor& row = model.tensors.emplace_back(
        ReportedTensor{tensor.name(), tensor.shape(), std::nullopt, tensor.type()});
    const ComparedTensor* source = sources[tensor.name()];
    if (source != nullptr) row.from = source->type();
    const auto found = pairs.find(tensor.name());
    if (found == pairs.end()) {
      row.note = source != nullptr ? "its shape was " + source->shape().to_string() : "new";
    } else if (const TensorDiff& pair = *found->second; pair.not_finite > 0) {
      row.note = fmt::format("{} not finite", pair.not_finite);
    } else {
      row.relative_error = pair.distortion.relative_error();
      row.note = pair.identical ? "identical"
                                : fmt::format("largest error {:.4g}", pair.distortion.max_error);
    }
  }
  model.facts = {
      {"Source", format_size(summarize(before).file_bytes)},
      {"Relative error", fmt::format("{:.2f}%", 100 * difference.total.relative_error())},
      {"Keys that differ", std::to_string(difference.keys.size())}};
  const auto is_gone = [](const UnmatchedTensor& tensor) { return !tensor.after; };
  if (const auto gone = std::ranges::count_if(difference.unmatched, is_gone)) {
    model.facts.emplace_back("Tensors that are gone", std::to_string(gone));
  }
  return model;
}

}  // namespace

Plan plan_report(const Plan& plan, const std::filesystem::path& page,
                 const ReportOptions& options) {
  if (plan.outputs.empty()) throw Error(ErrorCode::kInvalidArgument, "the plan has no output");
  Plan report = plan;
  report.outputs.push_back(page_output(page, {}, options.force));
  check_outputs(report);

  std::vector<ReportedModel> models;
  models.reserve(plan.outputs.size());
  for (const Output& output : plan.outputs) {
    models.push_back(reported_output(output, plan.effort, options.threads));
  }
  report.outputs = {page_output(page, report_page(models), options.force)};
  report.warnings.clear();
  return report;
}

Plan plan_report(const Model& before, const Model& after, const ModelDiff& difference,
                 const std::filesystem::path& page, const ReportOptions& options) {
  Plan report;
  report.inputs = inputs_of(before);
  std::ranges::copy(inputs_of(after), std::back_inserter(report.inputs));
  const ReportedModel model = reported_diff(before, after, difference);
  report.outputs = {page_output(page, report_page({&model, 1}), options.force)};
  check_outputs(report);
  return report;
}

}  // namespace quantmill
