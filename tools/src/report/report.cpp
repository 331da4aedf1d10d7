#include "quantmill/tools/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "budget/sampled_error.h"
#include "plan/text_output.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/report/ladder.h"
#include "quantmill/tools/summary.h"
#include "quantmill/tools/text/sizes.h"
#include "report/html.h"
#include "report/ladder_page.h"
#include "report/ladder_table.h"
#include "report/model_section.h"
#include "report/rungs.h"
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
  if (!output.target.empty()) model.facts.emplace_back("Target", output.target);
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

ReportedModel reported_types(const Model& model) {
  ReportedModel reported{name_for_page(model), summarize(model).file_bytes, ""};
  for (const NamedTensor& tensor : model.tensors()) {
    reported.tensors.push_back({tensor.name(),
                                tensor.shape(),
                                std::nullopt,
                                tensor.type(),
                                {},
                                tensor.shape().to_string()});
  }
  return reported;
}

ReportedModel reported_file(const Rung& rung, const std::optional<OpenedModel>& base, int threads,
                            std::vector<std::string>& warnings) {
  const OpenedModel file{Model::open(rung.path), rung.path};
  if (!base) return reported_types(file.model);
  const ModelDiff difference = diff(*base, file, threads);
  if (difference.tensors.empty()) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{} has no tensor in common with {}, so that is not its `base`",
                            rung.path.string(), base->path.string()));
  }
  for (const std::string& line : difference.warnings) {
    if (std::ranges::count(warnings, line) == 0) warnings.push_back(line);
  }
  return reported_diff(base->model, file.model, difference);
}

Rung planned_rung(const Output& output) {
  TensorGroup all;
  for (const PlannedTensor& tensor : output.tensors) {
    all.weights += tensor.shape().elements();
    all.bytes += tensor.byte_size();
  }
  Rung rung{.path = output.files.front().path,
            .bytes = output.byte_size(),
            .shards = output.files.size(),
            .bits_per_weight = all.bits_per_weight()};
  describe_rung(rung, output.metadata);
  return rung;
}

std::string section_of_rung(ReportedModel model, const Rung& rung) {
  model.name = rung.name;
  model.note = fmt::format("Imatrix: {}.", imatrix_text(rung.imatrix));
  return model_section(model);
}

}  // namespace

Plan plan_report(const Plan& plan, const std::filesystem::path& page,
                 const ReportOptions& options) {
  if (plan.outputs.empty()) throw Error(ErrorCode::kInvalidArgument, "the plan has no output");
  Plan report = plan;
  report.outputs.push_back(page_output(page, {}, options.force));
  check_outputs(report);

  Ladder ladder;
  for (const Output& output : plan.outputs) ladder.rungs.push_back(planned_rung(output));
  arrange_rungs(ladder.rungs);
  const auto section = [&](const Rung& rung) {
    const auto output = std::ranges::find(plan.outputs, rung.path,
                                          [](const Output& each) { return each.files[0].path; });
    return section_of_rung(reported_output(*output, plan.effort, options.threads), rung);
  };
  const Rung& first = ladder.rungs.front();
  std::string html = ladder.rungs.size() > 1 ? ladder_page(ladder, section)
                                             : html_page(first.name, section(first));
  report.outputs = {page_output(page, std::move(html), options.force)};
  report.warnings.clear();
  return report;
}

Plan plan_report(const Model& before, const Model& after, const ModelDiff& difference,
                 const std::filesystem::path& page, const ReportOptions& options) {
  Plan report;
  report.inputs = inputs_of(before);
  std::ranges::copy(inputs_of(after), std::back_inserter(report.inputs));
  const ReportedModel model = reported_diff(before, after, difference);
  report.outputs = {page_output(page, html_page(model.name, model_section(model)), options.force)};
  check_outputs(report);
  return report;
}

Plan plan_report(const Ladder& ladder, const std::filesystem::path& page,
                 const std::optional<std::filesystem::path>& base, const ReportOptions& options,
                 const std::function<void(double)>& progress) {
  Plan report;
  report.inputs = ladder.inputs;
  std::optional<OpenedModel> opened;
  if (base) {
    opened = open_to_inspect(*base);
    std::ranges::copy(inputs_of(opened->model), std::back_inserter(report.inputs));
  }
  report.outputs = {page_output(page, {}, options.force)};
  check_outputs(report);

  double done = 0;
  const auto section = [&](const Rung& rung) {
    if (progress) progress(done++ / static_cast<double>(ladder.rungs.size()));
    return section_of_rung(reported_file(rung, opened, options.threads, report.warnings), rung);
  };
  report.outputs = {page_output(page, ladder_page(ladder, section), options.force)};
  return report;
}

}  // namespace quantmill
