// What the wire formats have in common.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {

/// A format's own numbering of types.
struct WireTypes {
  std::string_view format;
  std::span<const DType> by_id;

  std::uint8_t id_of(DType type) const {
    const auto place = std::ranges::find(by_id, type);
    if (place == by_id.end()) {
      throw Error(ErrorCode::kUnknownType,
                  fmt::format("{} cannot hold {}", format, type_name(type)));
    }
    return static_cast<std::uint8_t>(place - by_id.begin());
  }

  DType type_of(std::uint32_t id) const {
    if (id >= by_id.size()) {
      throw Error(ErrorCode::kUnknownType, fmt::format("{} has no type {}", format, id));
    }
    return by_id[id];
  }
};

/// The shape of these dimensions. Too many give kLimit, and an overflow kBadShape.
inline Shape wire_shape(std::span<const std::uint64_t> dims) {
  if (dims.size() > Shape::kMaxRank) {
    throw Error(ErrorCode::kLimit,
                fmt::format("a rank of {} exceeds the limit of {}", dims.size(), Shape::kMaxRank));
  }
  return Shape(dims);
}

}  // namespace quantmill
