// A read-only view of JSON as Python writes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "quantmill/tensor/error.h"

namespace quantmill {

/// A place in a JSON document: a cheap value that keeps the document alive. A field that is null
/// and one that is not there are alike absent, and so is all below them, so `config["a"]["b"]` is
/// safe. Errors name the file and the field. Many threads may read it.
class Json {
 public:
  struct Member;

  /// Absent.
  Json() = default;

  /// Takes NaN, Infinity and -Infinity, and a byte-order mark. Of a repeated key the last counts.
  /// `file` names the text in errors. Throws kMalformed, and kLimit past limits::kJsonDepth and
  /// limits::kJsonValues.
  static Json parse(std::string text, std::string_view file);

  /// Whether it is present. A present `false` is true here.
  explicit operator bool() const noexcept { return kind() != Kind::kNull; }
  bool is_bool() const noexcept { return kind() == Kind::kBool; }
  bool is_number() const noexcept { return kind() == Kind::kNumber; }
  bool is_string() const noexcept { return kind() == Kind::kString; }
  bool is_array() const noexcept { return kind() == Kind::kArray; }
  bool is_object() const noexcept { return kind() == Kind::kObject; }
  /// Whether it is this string.
  bool is(std::string_view text) const { return is_string() && as<std::string_view>() == text; }

  /// An object's field, by a linear search. Throws kMalformed if this is present and no object.
  Json operator[](std::string_view key) const;
  /// This if it is present, or else `other`.
  Json or_else(const Json& other) const { return *this || !other ? *this : other; }

  /// The value as a bool, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double,
  /// std::string or std::string_view, which lives as long as the document. 8.0 is an integer too.
  /// Throws kMalformed if it is absent, of another kind or out of range.
  template <class T>
  T as() const;
  /// The same, but empty if it is absent.
  template <class T>
  std::optional<T> get() const {
    return *this ? std::optional<T>(as<T>()) : std::nullopt;
  }
  template <class T>
  T value_or(T fallback) const {
    return *this ? as<T>() : std::move(fallback);
  }

  // An absent array or object is empty. These throw kMalformed for a value of another kind.

  /// The number of items or members.
  std::size_t size() const;
  std::vector<Json> items() const;
  std::vector<Member> members() const;  ///< In the order of the file.
  /// The same without a list, for large ones.
  void for_each_item(const std::function<void(const Json&)>& visit) const;
  void for_each_member(const std::function<void(std::string_view, const Json&)>& visit) const;
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> result;
    for_each_item([&](const Json& item) { result.push_back(item.as<T>()); });
    return result;
  }

  /// The value as compact JSON for a message, cut after `max_bytes`.
  std::string to_string(std::size_t max_bytes = 200) const;
  /// With the complaint "must be 1": `model/config.json: "rope_scaling.factor" must be 1`.
  Error error(ErrorCode code, std::string_view complaint) const;

 private:
  enum class Kind : std::uint8_t { kNull, kBool, kNumber, kString, kArray, kObject };
  struct Document;

  Json(std::shared_ptr<const Document> document, std::uint32_t node, std::string missing = {})
      : document_(std::move(document)), node_(node), missing_(std::move(missing)) {}

  Kind kind() const noexcept;
  /// Returns whether it is present, and throws if it is then not of the `wanted` kind.
  bool expect(Kind wanted, std::string_view description) const;
  Error mismatch(std::string_view description) const;

  std::shared_ptr<const Document> document_;
  std::uint32_t node_ = 0;
  std::string missing_;  ///< The keys below the node that were asked for and are not there.
};

struct Json::Member {
  std::string_view key;
  Json value;
};

}  // namespace quantmill
