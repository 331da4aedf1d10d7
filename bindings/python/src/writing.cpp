// Plans, their options, and running them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <chrono>

#include "bindings.h"
#include "quantize_options.h"
#include "quantmill/tools/report.h"
#include "quantmill/tools/run.h"
#include "quantmill/tools/shards.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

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
      .def_static("quantize", plan_from_keywords, "input"_a, "output"_a, "options"_a)
      .def_static("write", plan_merge, nb::call_guard<nb::gil_scoped_release>())
      .def("report", report_of, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("output_bytes", &Plan::byte_size)
      .def_prop_ro("files", files_of)
      .def_prop_ro("tensors", tensors_of)
      .def_prop_ro("warnings", warnings_of)
      .def("run", run_plan, "threads"_a, "progress"_a.none());
}

}  // namespace quantmill::python
