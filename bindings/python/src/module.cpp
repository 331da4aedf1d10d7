// The module quantmill._core: its errors, and the helpers of its parts.
#include <vector>

#include "bindings.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tools/text/choices.h"

namespace quantmill::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("quantmill._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(error.what(), static_cast<int>(error.code())).ptr());
  }
}

}  // namespace

nb::str to_str(std::string_view text) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  return nb::borrow<nb::str>(checked(PyUnicode_DecodeUTF8(text.data(), size, "surrogateescape")));
}

std::string from_str(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) throw nb::type_error("a name or string must be a str");
  const nb::bytes bytes(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

DType type_named(std::string_view name) {
  if (const std::optional<DType> type = type_from_name(name)) return *type;
  std::vector<std::string_view> names;
  names.reserve(kAllTypes.size());
  for (const TypeInfo& info : kAllTypes) names.push_back(info.name);
  throw unknown_word("type", name, names);
}

void obey_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace quantmill::python

NB_MODULE(_core, module) {
  using namespace quantmill::python;
  nb::register_exception_translator(translate_error);
  module.attr("__version__") = QUANTMILL_VERSION;
  bind_tensor(module);
  bind_model(module);
  bind_writing(module);
}
