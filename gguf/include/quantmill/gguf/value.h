// One metadata value.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "quantmill/tensor/bytes.h"

namespace quantmill {

/// GGUF's value types, by their ids.
enum class ValueType : std::uint32_t {
  kU8 = 0,
  kI8 = 1,
  kU16 = 2,
  kI16 = 3,
  kU32 = 4,
  kI32 = 5,
  kF32 = 6,
  kBool = 7,
  kString = 8,
  kArray = 9,
  kU64 = 10,
  kI64 = 11,
  kF64 = 12,
};

/// "u8", "i32", "f32", "bool", "string", "array" and so on.
std::string_view value_type_name(ValueType type) noexcept;

/// The C++ types that GGUF stores as fixed-size values.
template <class T>
concept Scalar = std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::uint8_t> || std::same_as<T, std::int8_t> ||
    std::same_as<T, std::uint16_t> || std::same_as<T, std::int16_t> ||
    std::same_as<T, std::uint32_t> || std::same_as<T, std::int32_t> ||
    std::same_as<T, std::uint64_t> || std::same_as<T, std::int64_t>;

/// A number, a truth value, a string or an array, which keeps its exact type. It is an immutable,
/// cheap value: one from a file is a view that keeps the file mapped. Many threads may read it.
class Value {
 public:
  /// The C++ type decides the stored type: `Value(std::uint32_t{7})` is a u32.
  template <Scalar T>
  Value(T number);
  /// A string, of any bytes. Throws kLimit.
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}

  /// An array of `items`, which all have `item_type`. Throws kTypeMismatch and kLimit.
  static Value array(ValueType item_type, std::span<const Value> items);
  /// An array of numbers or truth values. Throws kLimit.
  template <Scalar T>
  static Value array(const std::vector<T>& items);
  /// An array of strings. Throws kLimit.
  static Value array(const std::vector<std::string>& items);

  ValueType type() const noexcept { return type_; }
  bool is_integer() const noexcept;
  /// As value_type_name(), but an array is named after its items: "string[]".
  std::string type_name() const;

  /// The value as a T, which is a Scalar, std::string_view or std::string. Any integer converts to
  /// an integer type that holds it, and any number to float or double. Throws kValueTooLarge if it
  /// does not fit, and kTypeMismatch for other conversions. A view lives as long as this value's
  /// bytes, and has no terminating NUL.
  template <class T>
  T as() const;

  // These are for arrays, and throw kTypeMismatch on anything else.

  ValueType item_type() const;
  std::size_t size() const;
  /// One item, in constant time: strings and inner arrays are indexed on first use. Throws
  /// kOutOfRange.
  Value operator[](std::size_t index) const;
  /// The same as `(*this)[index].as<std::string_view>()`, but faster.
  std::string_view string_at(std::size_t index) const;
  /// All items, each converted as by as().
  template <class T>
  std::vector<T> to_vector() const;

  /// One printable line. Strings are quoted and cut after `max_bytes`; arrays show `max_items`.
  std::string to_string(std::size_t max_items = 8, std::size_t max_bytes = 120) const;

  /// The value as a little-endian file of version 3 stores it, after its type.
  std::span<const std::byte> encoded() const noexcept { return encoded_.span(); }

  /// Whether type and bits are the same.
  bool operator==(const Value& other) const noexcept;

 private:
  friend class Cursor;
  struct Index;

  Value(ValueType type, Bytes encoded);
  std::span<const std::byte> item_bytes(std::size_t index) const;

  ValueType type_;
  ValueType item_type_ = ValueType::kU8;
  std::size_t size_ = 0;
  Bytes encoded_;
  std::shared_ptr<Index> index_;  ///< Only for arrays whose items vary in size.
};

}  // namespace quantmill
