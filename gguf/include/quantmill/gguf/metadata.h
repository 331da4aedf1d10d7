// A model's keys and values.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "quantmill/gguf/value.h"
#include "quantmill/tensor/error.h"

namespace quantmill {

/// Values by key, in the order of the file. To edit a model's metadata, copy it: the copy shares
/// the values, so even a large vocabulary costs nothing. No look-up or edit passes over the keys.
class Metadata {
 public:
  struct Entry {
    std::string key;
    Value value;
    bool operator==(const Entry&) const = default;
  };

  Metadata() = default;
  Metadata(const Metadata& other);
  Metadata(Metadata&&) noexcept = default;
  Metadata& operator=(const Metadata& other);
  Metadata& operator=(Metadata&&) noexcept = default;
  ~Metadata() = default;

  std::size_t size() const noexcept { return entries_.size(); }
  bool empty() const noexcept { return entries_.empty(); }
  auto begin() const noexcept { return entries_.begin(); }
  auto end() const noexcept { return entries_.end(); }

  /// Null if there is no such key. The pointer is good until the next edit.
  const Value* find(std::string_view key) const noexcept;
  bool contains(std::string_view key) const noexcept { return find(key) != nullptr; }
  /// Throws kNotFound.
  const Value& at(std::string_view key) const;

  /// The value converted by Value::as(), or empty if there is no such key. A value of the wrong
  /// kind throws as it does there, naming the key.
  template <class T>
  std::optional<T> get(std::string_view key) const {
    const Value* value = find(key);
    if (value == nullptr) return std::nullopt;
    try {
      return value->as<T>();
    } catch (const Error& error) {
      throw error.within(key);
    }
  }

  /// Replaces the key's value where it stands, or appends it.
  void set(std::string_view key, Value value);
  /// Sets a key as llama.cpp's tools do: one that exists moves to the end.
  void set_last(std::string_view key, Value value);
  /// Returns whether the key was there.
  bool erase(std::string_view key);

  bool operator==(const Metadata& other) const { return entries_ == other.entries_; }

 private:
  std::list<Entry> entries_;
  std::map<std::string_view, std::list<Entry>::iterator> places_;  ///< It views the entries' keys.
};

}  // namespace quantmill
