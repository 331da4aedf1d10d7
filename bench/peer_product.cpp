#include "peer_product.h"

#include <ggml-cpu.h>

#include <cstdint>
#include <string_view>

namespace quantmill::bench {
namespace {

ggml_context_ptr new_context() {
  ggml_cpu_init();
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  return ggml_context_ptr(
      ggml_init({ggml_graph_overhead() + 8 * ggml_tensor_overhead(), nullptr, true}));
}

/// Places `weights` in a buffer that repacks what is written to it. Null if ggml has none.
ggml_backend_buffer_ptr place_for_repacking(ggml_tensor* weights) {
  ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
  const auto list = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  for (auto* kind = list(ggml_backend_reg_dev_get(cpu, 0)); *kind != nullptr; ++kind) {
    if (std::string_view(ggml_backend_buft_name(*kind)) != "CPU_REPACK") continue;
    ggml_backend_buffer_ptr buffer(ggml_backend_buft_alloc_buffer(*kind, ggml_nbytes(weights)));
    ggml_backend_tensor_alloc(buffer.get(), weights, ggml_backend_buffer_get_base(buffer.get()));
    if (weights->extra != nullptr) return buffer;
  }
  return nullptr;
}

}  // namespace

bool PeerProduct::repacks(DType type) {
  const ggml_context_ptr context = new_context();
  return place_for_repacking(
             ggml_new_tensor_2d(context.get(), static_cast<ggml_type>(type), 256, 16)) != nullptr;
}

PeerProduct::PeerProduct(DType type, std::span<const std::byte> weights, std::size_t row_length,
                         std::span<const float> inputs, std::span<float> outputs, bool repacked)
    : context_(new_context()), graph_(ggml_new_graph(context_.get())) {
  const std::size_t count = inputs.size() / row_length;
  const auto matrix = [&](DType of, std::size_t rows) {
    return ggml_new_tensor_2d(context_.get(), static_cast<ggml_type>(of),
                              static_cast<std::int64_t>(row_length),
                              static_cast<std::int64_t>(rows));
  };
  ggml_tensor* left = matrix(type, outputs.size() / count);
  if (repacked) {
    copy_ = place_for_repacking(left);
    ggml_backend_tensor_set(left, weights.data(), 0, weights.size());
  } else {
    left->data = const_cast<std::byte*>(weights.data());
  }
  ggml_tensor* right = matrix(DType::F32, count);
  right->data = const_cast<float*>(inputs.data());
  ggml_tensor* product = ggml_mul_mat(context_.get(), left, right);
  product->data = outputs.data();
  ggml_build_forward_expand(graph_, product);
  work_.resize(ggml_graph_plan(graph_, 1, nullptr).work_size);
}

void PeerProduct::run() {
  ggml_cplan plan = ggml_graph_plan(graph_, 1, nullptr);
  plan.work_data = work_.data();
  ggml_graph_compute(graph_, &plan);
}

}  // namespace quantmill::bench
