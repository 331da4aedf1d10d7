// Products of tensors with arrays. quantmill/_products.py arranges the axes.
#include <algorithm>

#include "bindings.h"
#include "quantmill/quant/multiply.h"
#include "quantmill/quant/parallel.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;

/// Multiplies in steps of a fraction of a second, between which Ctrl-C is heard.
Tensor multiply_in_steps(const Tensor& tensor, const Tensor& inputs, int threads) {
  const Weights weights(tensor);
  const std::span<const float> values = inputs.values<float>();
  const std::size_t count = inputs.shape().rows();
  const std::size_t length = inputs.shape().row_length();
  Tensor result = Tensor::uninitialized(DType::F32, {count, weights.rows()});
  const std::span<float> outputs = result.writable_values<float>();

  // The last step takes the rest too, so none is short enough to be summed in another order.
  const std::size_t work = std::size_t{1} << 33;
  const std::size_t step = std::clamp<std::size_t>(
      work / (tensor.shape().elements() + 1) * thread_count(threads), 64, 4096);
  for (std::size_t first = 0; first < count;) {
    if (first != 0) obey_signals();
    const std::size_t some = count - first < 2 * step ? count - first : step;
    multiply_parallel(weights, values.subspan(first * length, some * length),
                      outputs.subspan(first * weights.rows(), some * weights.rows()), threads);
    first += some;
  }
  return result;
}

nb::object matrix_product(nb::handle self, nb::handle other) {
  if (!can_multiply(nb::cast<const Tensor&>(self).type())) return nb::borrow(Py_NotImplemented);
  return nb::module_::import_("quantmill._products").attr("matmul")(self, other);
}

}  // namespace

void bind_products(nb::module_& module, nb::class_<Tensor>& tensor) {
  tensor.def("__matmul__", matrix_product, "The product with an array, by NumPy's rules.");
  module.def("multiply", multiply_in_steps, "weights"_a, "inputs"_a, "threads"_a,
             nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace quantmill::python
