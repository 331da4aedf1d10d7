#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "boundary.h"
#include "quantmill/gguf/limits.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/write.h"

struct qm_builder {
  explicit qm_builder(const qm_model* start) {
    if (start == nullptr) return;
    metadata = quantmill::without_split_keys(start->model.metadata());
    for (const quantmill::NamedTensor* tensor : quantmill::unsplit_order(start->model))
      set(*tensor);
  }

  void set(quantmill::NamedTensor tensor) {
    const auto [place, is_new] = places.try_emplace(tensor.name(), tensors.size());
    if (is_new) tensors.emplace_back();
    tensors[place->second] = std::move(tensor);
  }

  quantmill::Metadata metadata;
  std::vector<std::optional<quantmill::NamedTensor>> tensors;  ///< One that was removed is empty.
  std::map<std::string, std::size_t, std::less<>> places;
};

namespace quantmill::c_interface {
namespace {

/// The caller's memory need not be aligned.
template <class T>
T item_at(const void* items, std::size_t index) {
  T item{};
  std::memcpy(&item, static_cast<const std::byte*>(items) + index * sizeof(item), sizeof(item));
  return item;
}

/// The other library knows which key a null value stands for.
const Value& given_value(const qm_value* value) {
  std::int32_t type = 0;
  pass_on(qm_value_get_type(value, &type));
  return value_of_handle(*value);
}

ValueType checked_value_type(std::int32_t type) {
  if (type >= QM_VALUE_U8 && type <= QM_VALUE_F64) return static_cast<ValueType>(type);
  throw Error(ErrorCode::kUnknownType, fmt::format("there is no value type {}", type));
}

Value value_at(ValueType type, const void* items, std::size_t i) {
  using enum ValueType;
  // clang-format off
  switch (type) {
    case kU8:    return item_at<std::uint8_t>(items, i);
    case kI8:    return item_at<std::int8_t>(items, i);
    case kU16:   return item_at<std::uint16_t>(items, i);
    case kI16:   return item_at<std::int16_t>(items, i);
    case kU32:   return item_at<std::uint32_t>(items, i);
    case kI32:   return item_at<std::int32_t>(items, i);
    case kU64:   return item_at<std::uint64_t>(items, i);
    case kI64:   return item_at<std::int64_t>(items, i);
    case kF32:   return item_at<float>(items, i);
    case kF64:   return item_at<double>(items, i);
    case kBool:  return item_at<std::uint8_t>(items, i) != 0;
    case kArray: return given_value(static_cast<const qm_value* const*>(items)[i]);
    default:     break;
  }
  // clang-format on
  const auto text = item_at<qm_string>(items, i);
  return text.size == 0 ? "" : std::string_view(given(text.data, "a string"), text.size);
}

template <class Make>
int set_key(qm_builder* builder, const char* key, const Make& make) noexcept {
  return guarded([&] {
    given(builder, "the builder");
    given(key, "the key");
    try {
      builder->metadata.set(key, make());
    } catch (const Error& error) {
      throw error.within(key);
    }
  });
}

}  // namespace
}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

int qm_builder_new(const qm_model* start, qm_builder** builder) {
  return create(builder, [&] { return start; });
}

void qm_builder_free(qm_builder* builder) { delete builder; }

int qm_builder_set(qm_builder* builder, const char* key, int32_t type, const void* value) {
  return set_key(builder, key,
                 [&] { return value_at(checked_value_type(type), given(value, "the value"), 0); });
}

int qm_builder_set_array(qm_builder* builder, const char* key, int32_t item_type, const void* items,
                         size_t count) {
  return set_key(builder, key, [&] {
    const ValueType type = checked_value_type(item_type);
    if (count > limits::kArrayItems) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("an array may have {} items, not {}", limits::kArrayItems, count));
    }
    std::vector<Value> values;
    values.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      values.push_back(value_at(type, given(items, "the list of items"), i));
    return Value::array(type, values);
  });
}

int qm_builder_set_string(qm_builder* builder, const char* key, const char* text) {
  return set_key(builder, key, [&] { return Value(given(text, "the text")); });
}

int qm_builder_set_value(qm_builder* builder, const char* key, const qm_value* value) {
  return set_key(builder, key, [&] { return given_value(value); });
}

int qm_builder_remove_key(qm_builder* builder, const char* key) {
  return guarded([&] {
    given(builder, "the builder")->metadata.at(given(key, "the key"));
    builder->metadata.erase(key);
  });
}

int qm_builder_set_tensor(qm_builder* builder, const char* name, int32_t type, const uint64_t* dims,
                          size_t rank, const void* data, size_t size) {
  return guarded([&] {
    given(builder, "the builder");
    given(name, "the name");
    try {
      const Shape shape(std::span(rank > 0 ? given(dims, "`dims`") : dims, rank));
      const auto* first = static_cast<const std::byte*>(size > 0 ? given(data, "`data`") : data);
      builder->set({name, Tensor(live_type(type).type, shape, Bytes({first, size}, nullptr))});
    } catch (const Error& error) {
      throw error.within(fmt::format("tensor \"{}\"", name));
    }
  });
}

int qm_builder_remove_tensor(qm_builder* builder, const char* name) {
  return guarded([&] {
    const auto place = given(builder, "the builder")->places.find(given(name, "the name"));
    if (place == builder->places.end())
      throw Error(ErrorCode::kNotFound, fmt::format("there is no tensor \"{}\"", name));
    builder->tensors[place->second].reset();
    builder->places.erase(place);
  });
}

int qm_builder_model(const qm_builder* builder, qm_model** model) {
  return create(model, [&] {
    std::vector<NamedTensor> tensors;
    for (const std::optional<NamedTensor>& tensor : given(builder, "the builder")->tensors) {
      if (tensor) tensors.push_back(*tensor);
    }
    return Model(builder->metadata, std::move(tensors));
  });
}
