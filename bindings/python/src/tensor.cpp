// The class Tensor, and conversion between types.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "quantmill/exchange/npy.h"
#include "quantmill/quant/convert.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tools/text/choices.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;

nb::tuple shape_of(const Tensor& tensor) {
  const auto dims = tensor.shape().dims();
  return nb::tuple(nb::cast(std::vector(dims.begin(), dims.end())));
}

nb::object numpy_view(const Tensor& tensor) {
  return nb::module_::import_("numpy").attr("from_dlpack")(tensor);
}

Tensor as_f32(const Tensor& tensor, int threads) {
  const nb::gil_scoped_release no_gil;
  return convert(tensor, DType::F32, {}, threads);
}

nb::object to_numpy(const Tensor& tensor, int threads) {
  return numpy_view(is_numpy_type(tensor.type()) ? tensor : as_f32(tensor, threads));
}

nb::object to_array(const Tensor& tensor, nb::handle type, std::optional<bool> copy) {
  if (copy == false && !is_numpy_type(tensor.type())) {
    throw nb::value_error("this tensor must be decoded, which makes a copy");
  }
  return nb::module_::import_("numpy").attr("asarray")(to_numpy(tensor, 0), type, "copy"_a = copy);
}

/// convert() in steps of a fraction of a second, between which Ctrl-C is heard.
Tensor convert_in_steps(const Tensor& source, DType type, EncodeOptions options, int threads) {
  const Shape& shape = source.shape();
  const std::uint64_t workers = thread_count(threads);
  const std::uint64_t step_values = (workers + 1) << 20;
  if (shape.elements() <= step_values || !is_quantized(type)) {
    return convert(source, type, options, threads);
  }
  const std::span<const float> importance = options.importance;
  const std::uint64_t length = shape.row_length();
  const std::uint64_t matrix_rows = shape.rank() > 1 ? shape[shape.rank() - 2] : 1;
  const bool stacked = importance.size() == shape.elements() / matrix_rows;
  const std::uint64_t run = stacked ? matrix_rows : shape.rows();

  Tensor result = Tensor::uninitialized(type, shape);
  auto out = result.writable_bytes().begin();
  for (std::uint64_t row = 0; row < shape.rows();) {
    obey_signals();
    const std::uint64_t rows = std::min(step_values / length + 1, run - row % run);
    if (stacked) options.importance = importance.subspan(row / run * length, length);
    const Tensor part = convert(source.rows(row, rows), type, options, threads);
    out = std::ranges::copy(part.bytes().span(), out).out;
    row += rows;
  }
  return result;
}

Tensor encode_tensor(const Tensor& source, std::string_view type_text,
                     const std::optional<Tensor>& importance, std::string_view effort,
                     int threads) {
  const DType type = type_named(type_text);
  EncodeOptions options{.effort = parse_effort(effort)};
  // The result must not change when the caller's array does.
  if (type == source.type()) return source.clone();
  Tensor weights;
  if (importance) {
    weights = convert(importance->clone(), DType::F32, {}, 1);
    options.importance = weights.values<float>();
  }
  return convert_in_steps(source, type, options, threads);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor", "A type and a shape over shared bytes.");
  tensor
      .def(
          "__init__",
          [](Tensor* self, std::string_view type, const std::vector<std::uint64_t>& shape,
             nb::handle data) {
            const nb::object bytes = nb::module_::import_("numpy").attr("frombuffer")(data, "u1");
            new (self) Tensor(type_named(type), Shape(shape), import_tensor(bytes).bytes());
          },
          "dtype"_a, "shape"_a, "data"_a, "Share the stored bytes in `data`, without a copy.")
      .def_prop_ro(
          "dtype", [](const Tensor& self) { return type_name(self.type()); },
          "The type's name, such as 'Q4_K'.")
      .def_prop_ro("shape", shape_of, "The dimensions, outermost first.")
      .def_prop_ro(
          "nbytes", [](const Tensor& self) { return self.bytes().size(); },
          "The size of the stored bytes.")
      .def_prop_ro(
          "data",
          [](const Tensor& self) {
            return numpy_view({DType::U8, {self.bytes().size()}, self.bytes()});
          },
          "A flat view of the stored bytes.")
      .def("numpy", to_numpy, nb::kw_only(), "threads"_a = 0,
           "A view if NumPy has the type, and else the values decoded to float32.")
      .def("__array__", to_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__repr__", [](const Tensor& self) {
        return nb::str("<quantmill.Tensor {} {}>").format(type_name(self.type()), shape_of(self));
      });
  bind_dlpack(module, tensor);
  bind_products(module, tensor);
  module.def("encode", encode_tensor, "source"_a, "dtype"_a, "importance"_a.none(), "effort"_a,
             "threads"_a, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace quantmill::python
