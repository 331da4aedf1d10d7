// What the functions of the C interface share: the handles, and the turning of errors into codes.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/quantmill.h"

struct qm_model {
  explicit qm_model(quantmill::Model opened) : model(std::move(opened)) {
    entries.reserve(model.metadata().size());
    for (const quantmill::Metadata::Entry& entry : model.metadata()) entries.push_back(&entry);
  }

  quantmill::Model model;
  std::vector<const quantmill::Metadata::Entry*> entries;  ///< The metadata, by index.
  mutable std::once_flag objections_made;
  mutable std::string objections;
};

struct qm_tensor {
  explicit qm_tensor(quantmill::NamedTensor source) : named(std::move(source)) {}

  quantmill::NamedTensor named;
  mutable std::once_flag data_made;
  mutable quantmill::Bytes data;
};

namespace quantmill::c_interface {

/// Notes the message of the exception being handled for qm_last_error(), and returns its code.
int status_of_exception() noexcept;

template <class Call>
int guarded(const Call& call) noexcept {
  try {
    call();
    return QM_OK;
  } catch (...) {
    return status_of_exception();
  }
}

/// Throws the error that a function of the interface has returned, if any.
inline void pass_on(int status) {
  if (status != QM_OK) throw Error(static_cast<ErrorCode>(status), qm_last_error());
}

[[noreturn]] void refuse_null(const char* name);

/// Throws kInvalidArgument, naming the argument, if it is null.
template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return pointer;
}

template <class T>
T& output(T* place) {
  return *given(place, "the place for the result");
}

/// Gives the caller a new handle of what `make` returns, or null on an error.
template <class Handle, class Make>
int create(Handle** result, const Make& make) noexcept {
  return guarded([&] {
    output(result) = nullptr;
    *result = std::make_unique<Handle>(make()).release();
  });
}

/// Throws kOutOfRange unless `index` is below `count`.
void check_index(std::size_t index, std::size_t count, const char* things);

/// The live GGUF type with this id, or null. It is one look-up, as kernels may be called per row.
inline const TypeInfo* find_type(std::int32_t id) noexcept {
  static constexpr auto kById = [] {
    std::array<const TypeInfo*, static_cast<std::size_t>(kGgufTypes.back().type) + 1> table{};
    for (const TypeInfo& info : kGgufTypes) table[static_cast<std::size_t>(info.type)] = &info;
    return table;
  }();
  const auto place = static_cast<std::size_t>(id);
  return place < kById.size() ? kById[place] : nullptr;
}

[[noreturn]] void refuse_type(std::int32_t id);

/// The same, but it throws kUnknownType.
inline const TypeInfo& live_type(std::int32_t id) {
  const TypeInfo* info = find_type(id);
  if (info == nullptr) refuse_type(id);
  return *info;
}

/// A qm_value is a Value under another name, so that the model's own need no handles made for them.
inline const Value& value_of_handle(const qm_value& handle) noexcept {
  return reinterpret_cast<const Value&>(handle);
}

inline qm_string string_of(std::string_view text) noexcept { return {text.data(), text.size()}; }

}  // namespace quantmill::c_interface
