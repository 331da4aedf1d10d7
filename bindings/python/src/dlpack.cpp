// Python's DLPack protocol, which passes the managed tensors in capsules.
#include "quantmill/exchange/dlpack.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "quantmill/tensor/error.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;

constexpr std::pair kCpuDevice{1, 0};

/// A consumer renames the capsule when it takes the tensor over.
template <class Managed>
constexpr std::pair kCapsuleNames{"dltensor", "used_dltensor"};
template <>
constexpr std::pair kCapsuleNames<DLManagedTensorVersioned>{"dltensor_versioned",
                                                            "used_dltensor_versioned"};

/// The tensor in an unused capsule of this kind, which is now the caller's, or null.
template <class Managed>
Managed* take_from(PyObject* capsule) noexcept {
  const auto [name, used_name] = kCapsuleNames<Managed>;
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule, name);
  PyCapsule_SetName(capsule, used_name);
  return static_cast<Managed*>(managed);
}

template <class Managed>
void release_unused(PyObject* capsule) noexcept {
  const nb::error_scope keep_pending_error;
  if (auto* managed = take_from<Managed>(capsule)) from_dlpack(managed);
}

template <class Managed>
nb::object capsule_of(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, kCapsuleNames<Managed>.first, release_unused<Managed>);
  if (capsule == nullptr) {
    from_dlpack(managed);
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

nb::object export_tensor(const Tensor& tensor, nb::handle stream,
                         std::optional<std::pair<int, int>> max_version, nb::handle device,
                         std::optional<bool> copy) {
  const bool names_device = !device.is_none() && !device.is(nb::ellipsis());
  if (!stream.is_none() || (names_device && !device.equal(nb::cast(kCpuDevice)))) {
    throw nb::buffer_error("quantmill's tensors are on the CPU, which has no streams");
  }
  // Asking for the version with the read-only mark does not mean heeding it: PyTorch 2.10 writes
  // regardless. NumPy heeds it, and unlike PyTorch it spells out dl_device=None.
  const DlpackOptions options{
      .honours_read_only = device.is_none(), .share_writes = true, .copy = copy};
  try {
    if (max_version && max_version->first >= 1) return capsule_of(to_dlpack(tensor, options));
    return capsule_of(to_unversioned_dlpack(tensor, options));
  } catch (const Error& error) {
    throw nb::buffer_error(error.what());
  }
}

nb::object request_capsule(nb::handle producer) {
  const nb::object request = producer.attr("__dlpack__");
  try {
    return request("max_version"_a = nb::make_tuple(1, 1));
  } catch (const nb::python_error& error) {
    // The protocol's way to find a producer from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
    return request();
  }
}

}  // namespace

Tensor import_tensor(nb::handle producer, std::optional<bool> copy) {
  const nb::object capsule = request_capsule(producer);
  auto* versioned = take_from<DLManagedTensorVersioned>(capsule.ptr());
  auto* unversioned = take_from<DLManagedTensor>(capsule.ptr());
  if (versioned == nullptr && unversioned == nullptr) {
    throw nb::buffer_error("__dlpack__ did not return an unused DLPack capsule");
  }
  const nb::gil_scoped_release no_gil;
  return versioned != nullptr ? from_dlpack(versioned, copy) : from_dlpack(unversioned, copy);
}

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  tensor
      .def("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a.none() = nb::ellipsis(),
           "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Tensor& /*self*/) { return kCpuDevice; });
  module.def("from_dlpack", import_tensor, "array"_a, nb::kw_only(), "copy"_a = nb::none(),
             "Share the memory of a NumPy array, a PyTorch tensor or any other DLPack producer.");
}

}  // namespace quantmill::python
