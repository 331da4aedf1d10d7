#include "cursor.h"

#include <fmt/core.h>

#include "quantmill/tensor/error.h"

namespace quantmill {

void Cursor::refuse(std::uint64_t size) const {
  check_limit("the size of the header", position_ + size, limits::kHeaderBytes);
  throw Error(ErrorCode::kTruncated,
              fmt::format("the file is cut off: it ends at byte {}, inside its header; at least {} "
                          "more bytes of the header and all tensor data are missing",
                          end_, position_ + size - end_));
}

ValueType Cursor::value_type() {
  const auto id = number<std::uint32_t>();
  if (id > static_cast<std::uint32_t>(ValueType::kF64)) {
    throw Error(ErrorCode::kMalformed, fmt::format("unknown value type {}", id));
  }
  return static_cast<ValueType>(id);
}

void Cursor::skip_scalars(ValueType type, std::uint64_t count) {
  const std::span items = take(count * scalar_bytes(type));
  if (type == ValueType::kBool) {
    odd_bool_ |= std::ranges::any_of(items, [](std::byte item) { return item > std::byte{1}; });
  }
}

void Cursor::skip_strings(std::uint64_t count) {
  // Opening a model is mostly this walk over its vocabulary. Each length says where the next one
  // is, so the loop is one load and one addition long, as long as its state stays in registers. It
  // leaves whatever is unusual to the general loop below.
  if (!dialect_.big_endian && !dialect_.short_lengths && end_ - position_ >= 8) {
    const std::byte* at = bytes_.data() + position_;
    const std::byte* const last = bytes_.data() + end_ - 8;
    for (; count > 0; --count) {
      std::uint64_t size = 0;
      std::memcpy(&size, at, sizeof size);
      if (size > limits::kStringBytes || static_cast<std::ptrdiff_t>(size + 8) > last - at) break;
      at += size + 8;
    }
    position_ = static_cast<std::size_t>(at - bytes_.data());
  }
  for (; count > 0; --count) string();
}

void Cursor::skip(ValueType type, std::size_t depth) {
  std::uint64_t count = 1;
  if (type == ValueType::kArray) {
    check_limit("the depth of nested arrays", ++depth, limits::kArrayDepth);
    type = value_type();
    count = length("the length of an array", limits::kArrayItems);
  }
  if (type == ValueType::kArray) {
    for (; count > 0; --count) skip(type, depth);
  } else if (type == ValueType::kString) {
    skip_strings(count);
  } else {
    skip_scalars(type, count);
  }
}

void Cursor::transcode(ValueType type, FieldWriter& out, std::size_t depth) {
  if (type == ValueType::kArray) {
    check_limit("the depth of nested arrays", depth + 1, limits::kArrayDepth);
    const ValueType item_type = value_type();
    const std::uint64_t count = length();
    out.number(item_type);
    out.length(count);
    for (std::uint64_t i = 0; i < count; ++i) transcode(item_type, out, depth + 1);
  } else if (type == ValueType::kString) {
    out.string(string());
  } else if (type == ValueType::kBool) {
    out.number(number<std::uint8_t>() != 0);
  } else {
    const std::span field = take(scalar_bytes(type));
    out.raw(field);
    if (dialect_.big_endian) std::ranges::reverse(std::span(out.bytes).last(field.size()));
  }
}

Value Cursor::value(ValueType type) {
  const std::size_t start = position_;
  odd_bool_ = false;
  skip(type);
  if (!dialect_.big_endian && !dialect_.short_lengths && !odd_bool_) {
    return {type, bytes_.slice(start, position_ - start)};
  }
  FieldWriter out;
  out.bytes.reserve(position_ - start);
  position_ = start;
  transcode(type, out, 0);
  return {type, Bytes(std::move(out.bytes))};
}

}  // namespace quantmill
