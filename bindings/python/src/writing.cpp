// Plans, their options, and running them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <chrono>
#include <vector>

#include "bindings.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/request.h"
#include "quantmill/tools/run.h"
#include "quantmill/tools/shards.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

Plan plan_of_options(const Path& input, const Path& output, const nb::list& options) {
  QuantizeRequest request;
  for (const nb::handle option : options) request.set(from_str(option[0]), from_str(option[1]));
  const nb::gil_scoped_release no_gil;
  return request.plan(input, output);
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
  for (const Output& output : plan.outputs) {
    for (const PlannedFile& file : output.files) paths.append(file.path);
  }
  return paths;
}

nb::list tensors_of(const Plan& plan) {
  nb::list rows;
  for (const Output& output : plan.outputs) {
    std::vector<nb::object> paths;
    paths.reserve(output.files.size());
    for (const PlannedFile& file : output.files) paths.push_back(nb::cast(file.path));
    for (const PlannedTensor& tensor : output.tensors) {
      rows.append(nb::make_tuple(to_str(tensor.name), type_name(tensor.type), tensor.byte_size(),
                                 to_str(tensor.reason), paths[tensor.file], tensor.weighted_error,
                                 tensor.loss_share));
    }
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
      .def_static("quantize", plan_of_options, "input"_a, "output"_a, "options"_a)
      .def_static("write", plan_merge, nb::call_guard<nb::gil_scoped_release>())
      .def("report", report_of, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("output_bytes", &Plan::byte_size)
      .def_prop_ro("files", files_of)
      .def_prop_ro("tensors", tensors_of)
      .def_prop_ro("warnings", warnings_of)
      .def("run", run_plan, "threads"_a, "progress"_a.none());
}

}  // namespace quantmill::python
