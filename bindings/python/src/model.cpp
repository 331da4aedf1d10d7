// Models and their metadata values.
#include "quantmill/gguf/model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "quantmill/tools/budget/memory.h"
#include "quantmill/tools/import.h"

namespace quantmill::python {
namespace {

using namespace nb::literals;

nb::object unpack_value(const Value& value) {
  switch (value.type()) {
    case ValueType::kBool:
      return nb::bool_(value.as<bool>());
    case ValueType::kF32:
    case ValueType::kF64:
      return nb::float_(value.as<double>());
    case ValueType::kU64:
      return nb::int_(value.as<std::uint64_t>());
    case ValueType::kString:
      return to_str(value.as<std::string_view>());
    case ValueType::kArray: {
      const bool nested = value.item_type() == ValueType::kArray;
      nb::list items;
      for (std::size_t i = 0; i < value.size(); ++i) {
        items.append(nested ? nb::cast(value[i]) : unpack_value(value[i]));
      }
      return items;
    }
    default:
      return nb::int_(value.as<std::int64_t>());
  }
}

ValueType value_type_named(std::string_view name) {
  for (auto id = 0U; id <= static_cast<unsigned>(ValueType::kF64); ++id) {
    if (value_type_name(ValueType{id}) == name) return ValueType{id};
  }
  throw Error(ErrorCode::kUnknownType, std::string("GGUF has no value type ").append(name));
}

template <Scalar T>
Value pack_scalar(ValueType type, nb::handle given) {
  T number{};
  bool fits = nb::try_cast(given, number);
  if constexpr (std::is_same_v<T, float>) {
    fits = fits && std::isinf(number) == std::isinf(nb::cast<double>(given));
  }
  if (!fits) {
    const nb::str message = nb::str("{!r} is not a {}").format(given, value_type_name(type));
    throw Error(ErrorCode::kTypeMismatch, from_str(message));
  }
  return number;
}

Value pack_value(ValueType type, nb::handle given) {
  using enum ValueType;
  // clang-format off
  switch (type) {
    case kU8:     return pack_scalar<std::uint8_t>(type, given);
    case kI8:     return pack_scalar<std::int8_t>(type, given);
    case kU16:    return pack_scalar<std::uint16_t>(type, given);
    case kI16:    return pack_scalar<std::int16_t>(type, given);
    case kU32:    return pack_scalar<std::uint32_t>(type, given);
    case kI32:    return pack_scalar<std::int32_t>(type, given);
    case kU64:    return pack_scalar<std::uint64_t>(type, given);
    case kI64:    return pack_scalar<std::int64_t>(type, given);
    case kF32:    return pack_scalar<float>(type, given);
    case kF64:    return pack_scalar<double>(type, given);
    case kBool:   return pack_scalar<bool>(type, given);
    case kString: return from_str(given);
    default:      return nb::cast<Value>(given);
  }
  // clang-format on
}

Value pack_array(std::string_view item_type, const nb::iterable& given) {
  const ValueType type = value_type_named(item_type);
  std::vector<Value> items;
  for (const nb::handle item : given) items.push_back(pack_value(type, item));
  return Value::array(type, items);
}

Model make_model(const nb::dict& values, const nb::dict& tensors) {
  Metadata metadata;
  for (const auto& [key, value] : values) metadata.set(from_str(key), nb::cast<Value>(value));
  std::vector<NamedTensor> named;
  for (const auto& [name, tensor] : tensors)
    named.emplace_back(from_str(name), nb::cast<Tensor>(tensor));
  return {std::move(metadata), std::move(named)};
}

nb::list keys_of(const Model& model) {
  nb::list keys;
  for (const Metadata::Entry& entry : model.metadata()) keys.append(to_str(entry.key));
  return keys;
}

nb::list names_of(const Model& model) {
  nb::list names;
  for (const NamedTensor& tensor : model.tensors()) names.append(to_str(tensor.name()));
  return names;
}

auto memory_of(const std::filesystem::path& path, std::int64_t ctx, std::string_view cache_type) {
  const ContextOptions context{static_cast<std::uint64_t>(std::max<std::int64_t>(ctx, 0)),
                               parse_cache_type(cache_type)};
  const MemoryEstimate memory = estimate_memory(Model::open(path), context);
  return std::tuple(memory.weight_bytes, memory.cache_bytes, memory.state_bytes,
                    memory.compute_bytes, memory.total_bytes());
}

}  // namespace

void bind_model(nb::module_& module) {
  module.def("estimate_memory", memory_of, nb::call_guard<nb::gil_scoped_release>());

  nb::class_<Value>(module, "Value")
      .def_static("scalar",
                  [](std::string_view type, nb::handle given) {
                    return pack_value(value_type_named(type), given);
                  })
      .def_static("array", pack_array)
      .def_prop_ro("type", [](const Value& self) { return value_type_name(self.type()); })
      .def_prop_ro("item_type", [](const Value& self) { return value_type_name(self.item_type()); })
      .def("unpack", unpack_value);

  nb::class_<Model>(module, "Model")
      .def_static("open", open_model, nb::call_guard<nb::gil_scoped_release>())
      .def_static("of", make_model)
      .def("keys", keys_of)
      .def("names", names_of)
      .def("value",
           [](const Model& self, nb::handle key) { return self.metadata().at(from_str(key)); })
      .def("tensor",
           [](const Model& self, nb::handle name) { return self.tensor(from_str(name)); });
}

}  // namespace quantmill::python
