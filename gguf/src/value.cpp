#include "quantmill/gguf/value.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <mutex>

#include "cursor.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

/// An array's item type and count come before its items.
constexpr std::size_t kArrayHeadBytes = 12;

template <class T>
constexpr ValueType kTypeOf = ValueType::kString;
#define QUANTMILL_ENTRY(name, T) \
  template <>                    \
  constexpr ValueType kTypeOf<T> = ValueType::name;
QUANTMILL_SCALARS(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY

template <class T>
T load_field(const std::byte* at) noexcept {
  if constexpr (std::same_as<T, bool>) {
    return *at != std::byte{0};
  } else {
    T field;
    std::memcpy(&field, at, sizeof field);
    return field;
  }
}

[[noreturn]] void refuse_type(std::string_view actual, ValueType wanted) {
  throw Error(ErrorCode::kTypeMismatch,
              fmt::format("the value has type {}, not {}", actual, value_type_name(wanted)));
}

/// Calls `use` with the scalar at `at`, as its own C++ type.
template <class Use>
auto visit_scalar(ValueType type, const std::byte* at, const Use& use) {
#define QUANTMILL_ENTRY(name, T) \
  if (type == ValueType::name) return use(load_field<T>(at));
  QUANTMILL_SCALARS(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY
  __builtin_unreachable();
}

template <class From>
[[noreturn]] void refuse_range(From number, ValueType wanted) {
  throw Error(ErrorCode::kValueTooLarge,
              fmt::format("the value {} does not fit in {}", number, value_type_name(wanted)));
}

template <Scalar To, Scalar From>
To convert_scalar(From number) {
  if constexpr (std::same_as<To, From>) {
    return number;
  } else if constexpr (std::same_as<To, bool> || std::same_as<From, bool> ||
                       (std::integral<To> && std::floating_point<From>)) {
    refuse_type(value_type_name(kTypeOf<From>), kTypeOf<To>);
  } else {
    if constexpr (std::integral<To>) {
      if (!std::in_range<To>(number)) refuse_range(number, kTypeOf<To>);
    } else if constexpr (std::same_as<From, double>) {
      if (std::isfinite(number) && std::abs(number) > std::numeric_limits<To>::max()) {
        refuse_range(number, kTypeOf<To>);
      }
    }
    return static_cast<To>(number);
  }
}

/// A scalar or a string of `type`, whose stored form is `encoded`, as a T.
template <class T>
T convert_value(ValueType type, std::span<const std::byte> encoded) {
  if constexpr (Scalar<T>) {
    if (scalar_bytes(type) == 0) refuse_type(value_type_name(type), kTypeOf<T>);
    return visit_scalar(type, encoded.data(), [](auto item) { return convert_scalar<T>(item); });
  } else if constexpr (std::is_integral_v<T>) {
    using Twin = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    static_assert(sizeof(T) == sizeof(Twin));
    return convert_value<Twin>(type, encoded);
  } else {
    if (type != ValueType::kString) refuse_type(value_type_name(type), ValueType::kString);
    return T(as_text(encoded.subspan(sizeof(std::uint64_t))));
  }
}

/// Makes an array of `count` items that `write` appends, and checks it as a reader would.
template <class Write>
Value build_array(ValueType item_type, std::size_t count, const Write& write) {
  check_limit("the length of an array", count, limits::kArrayItems);
  FieldWriter out;
  out.number(item_type);
  out.length(count);
  for (std::size_t i = 0; i < count; ++i) write(out, i);
  const Bytes encoded(std::move(out.bytes));
  return Cursor(encoded).value(ValueType::kArray);
}

std::string quote_text(std::string_view text, std::size_t max_bytes) {
  std::size_t cut = std::min(text.size(), max_bytes);
  while (cut > 0 && cut < text.size() && (text[cut] & 0xC0) == 0x80)
    --cut;  // Keep characters whole.
  std::string result = "\"";
  for (const char c : printable(text.substr(0, cut))) {
    if (c == '"') result += '\\';
    result += c;
  }
  return result + (cut == text.size() ? "\"" : fmt::format("\"... ({} bytes)", text.size()));
}

/// `budget` is the number of array items still to be shown, at all depths together.
std::string describe_value(const Value& value, std::size_t& budget, std::size_t max_bytes) {
  if (value.type() == ValueType::kString) {
    return quote_text(value.as<std::string_view>(), max_bytes);
  }
  if (value.type() != ValueType::kArray) {
    return visit_scalar(value.type(), value.encoded().data(),
                        [](auto number) { return fmt::format("{}", number); });
  }
  std::string text = "[";
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (i > 0) text += ", ";
    if (budget == 0) return fmt::format("{}...] ({} items)", text, value.size());
    --budget;
    text += describe_value(value[i], budget, max_bytes);
  }
  return text + "]";
}

}  // namespace

std::string_view value_type_name(ValueType type) noexcept {
  constexpr std::array<std::string_view, 13> kNames = {"u8",  "i8",  "u16",  "i16",    "u32",
                                                       "i32", "f32", "bool", "string", "array",
                                                       "u64", "i64", "f64"};
  return kNames[static_cast<std::size_t>(type)];
}

struct Value::Index {
  std::once_flag built;
  /// Where each item starts, and the last one ends. Widening a header of version 1 at most doubles
  /// it, so 32 bits are enough.
  std::vector<std::uint32_t> starts;
};

Value::Value(ValueType type, Bytes encoded) : type_(type), encoded_(std::move(encoded)) {
  if (type != ValueType::kArray) return;
  item_type_ = load_field<ValueType>(encoded_.data());
  size_ = load_field<std::uint64_t>(encoded_.data() + sizeof(ValueType));
  if (scalar_bytes(item_type_) == 0) index_ = std::make_shared<Index>();
}

template <Scalar T>
Value::Value(T number) : type_(kTypeOf<T>) {
  FieldWriter out;
  out.number(number);
  encoded_ = Bytes(std::move(out.bytes));
}

Value::Value(std::string_view text) : type_(ValueType::kString) {
  check_limit("the length of a string", text.size(), limits::kStringBytes);
  FieldWriter out;
  out.string(text);
  encoded_ = Bytes(std::move(out.bytes));
}

Value Value::array(ValueType item_type, std::span<const Value> items) {
  return build_array(item_type, items.size(), [&](FieldWriter& out, std::size_t i) {
    if (items[i].type() != item_type) refuse_type(items[i].type_name(), item_type);
    out.raw(items[i].encoded());
  });
}

template <Scalar T>
Value Value::array(const std::vector<T>& items) {
  return build_array(kTypeOf<T>, items.size(),
                     [&](FieldWriter& out, std::size_t i) { out.number<T>(items[i]); });
}

Value Value::array(const std::vector<std::string>& items) {
  return build_array(ValueType::kString, items.size(),
                     [&](FieldWriter& out, std::size_t i) { out.string(items[i]); });
}

bool Value::is_integer() const noexcept {
  return scalar_bytes(type_) != 0 && type_ != ValueType::kBool && type_ != ValueType::kF32 &&
         type_ != ValueType::kF64;
}

std::string Value::type_name() const {
  if (type_ != ValueType::kArray) return std::string(value_type_name(type_));
  return fmt::format("{}[]", value_type_name(item_type_));
}

template <class T>
T Value::as() const {
  return convert_value<T>(type_, encoded());
}

ValueType Value::item_type() const {
  if (type_ != ValueType::kArray) refuse_type(type_name(), ValueType::kArray);
  return item_type_;
}

std::size_t Value::size() const {
  if (type_ != ValueType::kArray) refuse_type(type_name(), ValueType::kArray);
  return size_;
}

std::span<const std::byte> Value::item_bytes(std::size_t index) const {
  if (index >= size()) {
    throw Error(ErrorCode::kOutOfRange,
                fmt::format("index {} is not within an array of {} items", index, size_));
  }
  if (!index_) {
    const std::size_t width = scalar_bytes(item_type_);
    return encoded().subspan(kArrayHeadBytes + index * width, width);
  }
  std::vector<std::uint32_t>& starts = index_->starts;
  std::call_once(index_->built, [&] {
    Cursor cursor(encoded_, {}, encoded_.size());
    cursor.take(kArrayHeadBytes);
    starts.resize(size_ + 1);
    starts[0] = kArrayHeadBytes;
    for (std::uint32_t& start : std::span(starts).subspan(1)) {
      cursor.skip(item_type_);
      start = static_cast<std::uint32_t>(cursor.position());
    }
  });
  return encoded().subspan(starts[index], starts[index + 1] - starts[index]);
}

Value Value::operator[](std::size_t index) const {
  const std::span item = item_bytes(index);
  const auto offset = static_cast<std::size_t>(item.data() - encoded_.data());
  return {item_type_, encoded_.slice(offset, item.size())};
}

std::string_view Value::string_at(std::size_t index) const {
  return convert_value<std::string_view>(item_type_, item_bytes(index));
}

template <class T>
std::vector<T> Value::to_vector() const {
  std::vector<T> items;
  items.reserve(size());
  for (std::size_t i = 0; i < size_; ++i)
    items.push_back(convert_value<T>(item_type_, item_bytes(i)));
  return items;
}

std::string Value::to_string(std::size_t max_items, std::size_t max_bytes) const {
  return describe_value(*this, max_items, max_bytes);
}

bool Value::operator==(const Value& other) const noexcept {
  return type_ == other.type_ && as_text(encoded()) == as_text(other.encoded());
}

#define QUANTMILL_READERS(T)       \
  template T Value::as<T>() const; \
  template std::vector<T> Value::to_vector<T>() const;
#define QUANTMILL_ENTRY(name, T) \
  QUANTMILL_READERS(T)           \
  template Value::Value(T);      \
  template Value Value::array<T>(const std::vector<T>&);
QUANTMILL_SCALARS(QUANTMILL_ENTRY)
QUANTMILL_READERS(std::string_view)
QUANTMILL_READERS(std::string)
#ifdef __APPLE__
// Elsewhere these are the same types as the 64-bit scalars.
QUANTMILL_READERS(std::size_t)
QUANTMILL_READERS(std::ptrdiff_t)
#endif
#undef QUANTMILL_ENTRY
#undef QUANTMILL_READERS

}  // namespace quantmill
