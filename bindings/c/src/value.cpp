#include <fmt/core.h>

#include <algorithm>

#include "boundary.h"
#include "thread_text.h"

namespace quantmill::c_interface {
namespace {

const qm_value* handle_of(const Value* value) { return reinterpret_cast<const qm_value*>(value); }

thread_local ThreadText<512> last_missing_key;

const Value& value_of(const qm_value* handle) {
  if (handle != nullptr) return value_of_handle(*handle);
  const std::string_view key = last_missing_key.c_str();
  throw Error(ErrorCode::kNotFound,
              key.empty() ? "there is no such key" : fmt::format("there is no key \"{}\"", key));
}

template <class T>
int get_scalar(const qm_value* value, T* result) {
  return guarded([&] { output(result) = value_of(value).as<T>(); });
}

template <class T>
int get_numbers(const qm_value* array, T* numbers, std::size_t count) {
  return guarded([&] {
    const Value& value = value_of(array);
    if (value.size() != count) {
      throw Error(ErrorCode::kSizeMismatch,
                  fmt::format("the array has {} items, not {}", value.size(), count));
    }
    if (count > 0) std::ranges::copy(value.to_vector<T>(), &output(numbers));
  });
}

}  // namespace
}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

size_t qm_model_key_count(const qm_model* model) {
  return model != nullptr ? model->model.metadata().size() : 0;
}

int qm_model_entry(const qm_model* model, size_t index, qm_string* key, const qm_value** value) {
  return guarded([&] {
    output(value) = nullptr;
    check_index(index, given(model, "the model")->entries.size(), "keys");
    const Metadata::Entry& entry = *model->entries[index];
    output(key) = string_of(entry.key);
    *value = handle_of(&entry.value);
  });
}

const qm_value* qm_model_value(const qm_model* model, const char* key) {
  const Value* value =
      model != nullptr && key != nullptr ? model->model.metadata().find(key) : nullptr;
  if (value == nullptr) last_missing_key.set(key);
  return handle_of(value);
}

int qm_model_require(const qm_model* model, const char* key, const qm_value** value) {
  return guarded([&] {
    output(value) = nullptr;
    *value = handle_of(&given(model, "the model")->model.metadata().at(given(key, "the key")));
  });
}

int qm_value_get_type(const qm_value* value, int32_t* type) {
  return guarded([&] { output(type) = static_cast<int32_t>(value_of(value).type()); });
}

int qm_value_get_int(const qm_value* value, int64_t* number) { return get_scalar(value, number); }
int qm_value_get_uint(const qm_value* value, uint64_t* number) { return get_scalar(value, number); }
int qm_value_get_float(const qm_value* value, double* number) { return get_scalar(value, number); }
int qm_value_get_bool(const qm_value* value, bool* truth) { return get_scalar(value, truth); }

int qm_value_get_string(const qm_value* value, qm_string* text) {
  return guarded([&] { output(text) = string_of(value_of(value).as<std::string_view>()); });
}

int qm_value_get_array(const qm_value* value, int32_t* item_type, size_t* count) {
  return guarded([&] {
    output(item_type) = static_cast<int32_t>(value_of(value).item_type());
    output(count) = value_of(value).size();
  });
}

int qm_array_string(const qm_value* array, size_t index, qm_string* text) {
  return guarded([&] { output(text) = string_of(value_of(array).string_at(index)); });
}

int qm_array_ints(const qm_value* array, int64_t* numbers, size_t count) {
  return get_numbers(array, numbers, count);
}

int qm_array_floats(const qm_value* array, float* numbers, size_t count) {
  return get_numbers(array, numbers, count);
}

int qm_array_item(const qm_value* array, size_t index, qm_value** item) {
  return guarded([&] {
    output(item) = nullptr;
    *item = reinterpret_cast<qm_value*>(new Value(value_of(array)[index]));
  });
}

void qm_value_free(qm_value* item) { delete reinterpret_cast<Value*>(item); }
