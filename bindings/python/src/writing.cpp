// Plans, their options, and running them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "bindings.h"
#include "quantmill/tools/import.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/run.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Texts = std::vector<std::string>;

std::optional<DType> optional_type(const std::optional<std::string>& name) {
  return name ? std::optional(parse_type(*name)) : std::nullopt;
}

Plan plan_one(const Path& input, const Path& output, const std::optional<std::string>& preset,
              std::string_view arch, const std::optional<Path>& imatrix, std::string_view effort,
              bool pure, bool leave_output_tensor, bool allow_requantize, bool force,
              const std::optional<std::string>& output_tensor_type,
              const std::optional<std::string>& token_embedding_type,
              const std::vector<std::pair<std::string, std::string>>& tensor_types,
              const std::optional<Path>& like, const Texts& include_weights,
              const Texts& exclude_weights, const Texts& override_kv,
              const std::vector<std::uint32_t>& prune_layers,
              const std::optional<std::string>& split_max_size,
              const std::optional<std::string>& target_size, std::optional<double> target_bpw,
              const Texts& allow_types, int threads) {
  QuantizeOptions options;
  options.imatrix = imatrix.value_or("");
  options.effort = parse_effort(effort);
  options.pure = pure;
  options.leave_output_tensor = leave_output_tensor;
  options.allow_requantize = allow_requantize;
  options.force = force;
  options.output_tensor_type = optional_type(output_tensor_type);
  options.token_embedding_type = optional_type(token_embedding_type);
  for (const auto& [pattern, type] : tensor_types) {
    options.tensor_types.push_back({pattern, parse_type(type)});
  }
  options.like = like.value_or("");
  options.include_weights = include_weights;
  options.exclude_weights = exclude_weights;
  options.override_kv = override_kv;
  options.prune_layers = prune_layers;
  if (split_max_size) options.sharding = {Sharding::By::kBytes, parse_size(*split_max_size)};
  for (const std::string& type : allow_types) options.allow_types.push_back(parse_type(type));
  options.threads = threads;
  Target target{output, preset ? &parse_preset(*preset) : nullptr};
  if (target_size || target_bpw) {
    target.budget = {target_size ? parse_size(*target_size) : 0, target_bpw.value_or(0)};
  }
  return plan_quantize(open_source(input, arch), {&target, 1}, options);
}

Plan report_of(const Plan& plan, const Path& page, bool force, int threads) {
  return plan_report(plan, page, {force, threads});
}

void run_plan(const Plan& plan, int threads, nb::handle progress) {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL may mean waiting for other threads, so it is done only now and then.
  constexpr std::chrono::milliseconds kInterval(50);
  Clock::time_point next;
  const auto report = [&](const Progress& state) {
    if (Clock::now() < next || state.done >= 1) return true;
    const nb::gil_scoped_acquire gil;
    obey_signals();
    if (!progress.is_none()) progress(state.done);
    next = Clock::now() + kInterval;
    return true;
  };
  {
    const nb::gil_scoped_release no_gil;
    report({});
    run(plan, {.threads = threads, .progress = report});
  }
  if (!progress.is_none()) progress(1.0);
}

nb::list files_of(const Plan& plan) {
  nb::list paths;
  for (const PlannedFile& file : plan.outputs.at(0).files) paths.append(file.path);
  return paths;
}

nb::list tensors_of(const Plan& plan) {
  nb::list rows;
  for (const PlannedTensor& tensor : plan.outputs.at(0).tensors) {
    rows.append(nb::make_tuple(to_str(tensor.name), type_name(tensor.type), tensor.byte_size(),
                               to_str(tensor.reason)));
  }
  return rows;
}

nb::list warnings_of(const Plan& plan) {
  nb::list lines;
  for (const std::string& line : plan.warnings) lines.append(to_str(line));
  return lines;
}

}  // namespace

void bind_writing(nb::module_& module) {
  nb::class_<Plan>(module, "Plan")
      .def_static("quantize", plan_one, "input"_a, "output"_a, "preset"_a.none(), nb::kw_only(),
                  "arch"_a, "imatrix"_a.none(), "effort"_a, "pure"_a, "leave_output_tensor"_a,
                  "allow_requantize"_a, "force"_a, "output_tensor_type"_a.none(),
                  "token_embedding_type"_a.none(), "tensor_types"_a, "like"_a.none(),
                  "include_weights"_a, "exclude_weights"_a, "override_kv"_a, "prune_layers"_a,
                  "split_max_size"_a.none(), "target_size"_a.none(), "target_bpw"_a.none(),
                  "allow_types"_a, "threads"_a, nb::call_guard<nb::gil_scoped_release>())
      .def_static("write", plan_merge, nb::call_guard<nb::gil_scoped_release>())
      .def("report", report_of, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("output_bytes", &Plan::byte_size)
      .def_prop_ro("files", files_of)
      .def_prop_ro("tensors", tensors_of)
      .def_prop_ro("warnings", warnings_of)
      .def("run", run_plan, "threads"_a, "progress"_a.none());
}

}  // namespace quantmill::python
