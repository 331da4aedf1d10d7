#include "view/plan_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "quantmill/tensor/text.h"
#include "quantmill/tools/text/sizes.h"
#include "view/columns.h"
#include "view/json.h"
#include "view/memory_view.h"

namespace quantmill::cli {
namespace {

std::vector<std::size_t> tensors_per_file(const Output& output) {
  std::vector<std::size_t> counts(output.files.size());
  for (const PlannedTensor& tensor : output.tensors) ++counts[tensor.file];
  return counts;
}

Json number_or_null(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

void print_planned_tensors(const Output& output) {
  std::vector<Cells> rows{{"tensor", "shape", "from", "to", "size", "reason"}};
  for (const PlannedTensor& tensor : output.tensors) {
    rows.push_back(
        {tensor.name, tensor.shape().to_string(), std::string(type_name(tensor.source.stored_type)),
         std::string(type_name(tensor.type)), format_size(tensor.byte_size()), tensor.reason});
  }
  print_columns("<<<<><", std::move(rows));
}

void print_planned_types(const Output& output) {
  std::map<DType, std::size_t> counts;
  double weights = 0;
  double bytes = 0;
  std::uint64_t source_bytes = 0;
  for (const PlannedTensor& tensor : output.tensors) {
    ++counts[tensor.type];
    weights += static_cast<double>(tensor.shape().elements());
    bytes += static_cast<double>(tensor.byte_size());
    source_bytes += tensor.source.stored_bytes();
  }
  std::string mix;
  for (const auto& [type, count] : counts) {
    mix += fmt::format("{}{} {}", mix.empty() ? "" : ", ", count, type_name(type));
  }
  const std::string& label = output.preset.empty() ? output.target : output.preset;
  fmt::print("{}{} -> {}, {:.2f} bits per weight; tensors: {}\n", label.empty() ? "" : label + ": ",
             format_size(source_bytes), format_size(output.byte_size()),
             8 * bytes / std::max(weights, 1.0), mix);
  if (output.memory) fmt::print("Memory: {}\n", memory_text(*output.memory));
}

void print_planned_files(const Output& output) {
  const std::vector<std::size_t> counts = tensors_per_file(output);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const PlannedFile& file = output.files[i];
    fmt::print("{}: {} bytes ({}), {} tensor{}\n", printable(file.path.string()), file.bytes,
               format_size(file.bytes), counts[i], counts[i] == 1 ? "" : "s");
  }
}

}  // namespace

std::string format_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

void print_plan(const Plan& plan, const std::optional<Outcome>& outcome) {
  if (plan.outputs.empty()) return fmt::print("There is nothing to write.\n");
  for (const Output& output : plan.outputs) {
    if (!output.preset.empty() || !std::ranges::all_of(output.tensors, &PlannedTensor::is_copy)) {
      if (!outcome) print_planned_tensors(output);
      print_planned_types(output);
    }
    print_planned_files(output);
  }
  if (!outcome) {
    fmt::print("Dry run: {} would be written.\n", format_size(plan.byte_size()));
    return;
  }
  const RunResult& result = outcome->result;
  fmt::print("Done in {} on {} thread{}{}.\n", format_duration(outcome->seconds), result.threads,
             result.threads == 1 ? "" : "s",
             result.bytes_resumed == 0
                 ? ""
                 : fmt::format(", with {} from an earlier run", format_size(result.bytes_resumed)));
}

void print_plan_json(const Plan& plan, const std::vector<std::string>& warnings,
                     const std::optional<Outcome>& outcome, const JsonAddition& addition) {
  Json files = Json::array();
  Json tensors = Json::array();
  for (const Output& output : plan.outputs) {
    const bool is_measured = std::ranges::any_of(output.tensors, [](const PlannedTensor& tensor) {
      return tensor.weighted_error || tensor.loss_share;
    });
    for (const PlannedTensor& tensor : output.tensors) {
      const std::span dims = tensor.shape().dims();
      tensors.push_back({{"name", tensor.name},
                         {"type", type_name(tensor.type)},
                         {"bytes", tensor.byte_size()},
                         {"reason", tensor.reason},
                         {"shape", std::vector(dims.begin(), dims.end())},
                         {"source_type", type_name(tensor.source.stored_type)},
                         {"importance", tensor.importance != nullptr},
                         {"file", files.size() + tensor.file},
                         {"offset", tensor.offset}});
      if (!is_measured) continue;
      tensors.back()["weighted_error"] = number_or_null(tensor.weighted_error);
      tensors.back()["loss_share"] = number_or_null(tensor.loss_share);
    }
    const std::vector<std::size_t> counts = tensors_per_file(output);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      files.push_back({{"path", output.files[i].path.string()},
                       {"bytes", output.files[i].bytes},
                       {"tensors", counts[i]},
                       {"preset", output.preset.empty() ? Json() : Json(output.preset)}});
      if (!output.target.empty()) files.back()["target"] = output.target;
      if (output.memory) files.back()["memory"] = memory_json(*output.memory);
    }
  }
  Json whole{{"output_bytes", plan.byte_size()}, {"warnings", warnings}};
  if (outcome) {
    whole["run"] = {{"seconds", outcome->seconds},
                    {"threads", outcome->result.threads},
                    {"bytes_read", outcome->result.bytes_read},
                    {"bytes_written", outcome->result.bytes_written},
                    {"bytes_resumed", outcome->result.bytes_resumed}};
  }
  if (addition) addition(whole);
  whole["files"] = std::move(files);
  whole["tensors"] = std::move(tensors);
  print_json(std::move(whole));
}

}  // namespace quantmill::cli
