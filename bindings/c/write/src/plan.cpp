#include <cmath>
#include <string>
#include <vector>

#include "boundary.h"
#include "quantmill/quant/isa.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/request.h"
#include "quantmill/tools/run.h"
#include "quantmill/write.h"

struct qm_plan {
  struct File {
    std::string path;
    std::uint64_t bytes;
  };

  explicit qm_plan(quantmill::Plan made) : plan(std::move(made)) {
    for (std::string& line : plan.warnings) line = quantmill::printable(line);
    for (const quantmill::Output& output : plan.outputs) {
      for (const quantmill::PlannedTensor& tensor : output.tensors) {
        tensors.push_back({tensor.name.c_str(), tensor.reason.c_str(),
                           static_cast<std::int32_t>(tensor.type), tensor.byte_size(),
                           files.size() + tensor.file, tensor.weighted_error.value_or(NAN),
                           tensor.loss_share.value_or(NAN)});
      }
      for (const quantmill::PlannedFile& file : output.files)
        files.push_back({file.path.string(), file.bytes});
    }
  }

  quantmill::Plan plan;
  std::vector<File> files;
  std::vector<qm_planned_tensor> tensors;
};

namespace quantmill::c_interface {
namespace {

/// This library has kernels of its own, which follow the choice of qm_select_isa().
void follow_isa() {
  const char* name = nullptr;
  pass_on(qm_active_isa(&name));
  select_isa(name);
}

QuantizeRequest request_of(const char* presets, const char* const* options) {
  follow_isa();
  QuantizeRequest request;
  if (presets != nullptr) request.set("preset", presets);
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::string_view option = *options;
    const std::size_t sign = option.find('=');
    request.set(option.substr(0, sign), sign == option.npos ? "true" : option.substr(sign + 1));
  }
  return request;
}

}  // namespace
}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

int qm_plan_quantize(const char* input, const char* output, const char* presets,
                     const char* const* options, qm_plan** plan) {
  return create(plan, [&] {
    return request_of(presets, options)
        .plan(std::filesystem::path(given(input, "the input")), given(output, "the output"));
  });
}

int qm_plan_quantize_model(const qm_model* model, const char* output, const char* presets,
                           const char* const* options, qm_plan** plan) {
  return create(plan, [&] {
    return request_of(presets, options)
        .plan(given(model, "the model")->model, given(output, "the output"));
  });
}

int qm_plan_write(const qm_model* model, const char* output, const char* const* options,
                  qm_plan** plan) {
  return create(plan, [&] {
    return request_of(nullptr, options)
        .plan_copy(given(model, "the model")->model, given(output, "the output"));
  });
}

void qm_plan_free(qm_plan* plan) { delete plan; }

size_t qm_plan_file_count(const qm_plan* plan) { return plan != nullptr ? plan->files.size() : 0; }

const char* qm_plan_file_path(const qm_plan* plan, size_t file) {
  return file < qm_plan_file_count(plan) ? plan->files[file].path.c_str() : nullptr;
}

uint64_t qm_plan_file_bytes(const qm_plan* plan, size_t file) {
  return file < qm_plan_file_count(plan) ? plan->files[file].bytes : 0;
}

const char* qm_plan_warning(const qm_plan* plan, size_t index) {
  const bool is_there = plan != nullptr && index < plan->plan.warnings.size();
  return is_there ? plan->plan.warnings[index].c_str() : nullptr;
}

size_t qm_plan_tensor_count(const qm_plan* plan) {
  return plan != nullptr ? plan->tensors.size() : 0;
}

int qm_plan_tensor(const qm_plan* plan, size_t index, qm_planned_tensor* tensor) {
  return guarded([&] {
    check_index(index, given(plan, "the plan")->tensors.size(), "tensors");
    output(tensor) = plan->tensors[index];
  });
}

int qm_plan_run(const qm_plan* plan, int threads, qm_progress progress, void* context) {
  return guarded([&] {
    given(plan, "the plan");
    follow_isa();
    // The last call waits until the files have their names.
    const auto goes_on = [&](const Progress& now) {
      return progress == nullptr || now.done >= 1 || progress(now.done, context);
    };
    if (!goes_on({})) throw Error(ErrorCode::kInterrupted, "interrupted");
    run(plan->plan, {.threads = threads, .progress = goes_on});
    if (progress != nullptr) progress(1, context);
  });
}
