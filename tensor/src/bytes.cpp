#include "quantmill/tensor/bytes.h"

#include <fmt/core.h>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {

Bytes::Bytes(std::vector<std::byte> buffer) {
  auto owner = std::make_shared<const std::vector<std::byte>>(std::move(buffer));
  view_ = *owner;
  owner_ = std::move(owner);
}

Bytes::Bytes(const std::shared_ptr<const Mapping>& mapping)
    : view_(mapping->span()), owner_(mapping), mapping_(mapping.get()) {}

Bytes Bytes::slice(std::size_t offset, std::size_t size) const {
  if (offset > view_.size() || size > view_.size() - offset) {
    throw Error(ErrorCode::kOutOfRange, fmt::format("{} bytes at offset {} are not within {} bytes",
                                                    size, offset, view_.size()));
  }
  Bytes part = *this;
  part.view_ = view_.subspan(offset, size);
  return part;
}

}  // namespace quantmill
