// GGUF bytes written field by field, apart from the library's writer and with no checks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/model.h"

namespace quantmill::test {

inline Bytes bytes_of(std::string_view text) {
  const std::span bytes = std::as_bytes(std::span(text));
  return Bytes(std::vector(bytes.begin(), bytes.end()));
}

struct RawFile {
  std::uint32_t version = 3;
  bool big_endian = false;
  std::string content = {};

  template <class T>
  RawFile& put(T number) {
    std::string field(reinterpret_cast<const char*>(&number), sizeof number);
    if (big_endian) std::ranges::reverse(field);
    return raw(field);
  }
  RawFile& raw(std::string_view text) {
    content += text;
    return *this;
  }
  RawFile& length(std::uint64_t count) {
    return version == 1 ? put(static_cast<std::uint32_t>(count)) : put(count);
  }
  RawFile& string(std::string_view text) { return length(text.size()).raw(text); }
  RawFile& start(std::uint64_t tensors, std::uint64_t keys) {
    return raw("GGUF").put(version).length(tensors).length(keys);
  }
  RawFile& key(std::string_view name, ValueType type) { return string(name).put(type); }
  RawFile& array(ValueType item_type, std::uint64_t count) { return put(item_type).length(count); }
  /// `dims` has the row length first, as the file does.
  RawFile& tensor(std::string_view name, const std::vector<std::uint64_t>& dims, DType type,
                  std::uint64_t offset = 0) {
    string(name).put(static_cast<std::uint32_t>(dims.size()));
    for (const std::uint64_t dim : dims) length(dim);
    return put(type).put(offset);
  }
  RawFile& zeros(std::size_t count) { return raw(std::string(count, '\0')); }
  RawFile& pad(std::size_t alignment = 32) {
    return zeros((alignment - content.size() % alignment) % alignment);
  }

  Model open() const { return Model::from_bytes(bytes_of(content)); }
};

}  // namespace quantmill::test
