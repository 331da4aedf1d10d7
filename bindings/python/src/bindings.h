// What the parts of the module share.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>

#include "quantmill/quant/codec.h"
#include "quantmill/tensor/tensor.h"

namespace quantmill::python {

namespace nb = nanobind;

void bind_tensor(nb::module_& module);
void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_products(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_model(nb::module_& module);
void bind_writing(nb::module_& module);

/// Files hold text that need not be UTF-8. Such bytes survive as Python's "surrogate escapes".
nb::str to_str(std::string_view text);
std::string from_str(nb::handle text);

/// As parse_type(), but for the types that GGUF lacks too.
DType type_named(std::string_view name);

/// The tensor of any object with `__dlpack__`.
Tensor import_tensor(nb::handle producer, std::optional<bool> copy = std::nullopt);

/// Runs Python's signal handlers, and throws what they raise. It takes the GIL itself.
void obey_signals();

}  // namespace quantmill::python
