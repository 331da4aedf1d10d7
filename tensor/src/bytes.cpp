#include "quantmill/tensor/bytes.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "os/paging.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {

Bytes::Bytes(std::vector<std::byte> buffer) : origin_(Origin::kOwned) {
  auto owner = std::make_shared<std::vector<std::byte>>(std::move(buffer));
  view_ = *owner;
  owner_ = std::move(owner);
}

Bytes::Bytes(const std::shared_ptr<const Mapping>& mapping)
    : view_(mapping->span()), owner_(mapping), mapping_(mapping.get()) {}

Bytes Bytes::allocate(std::size_t size) {
  // Faulting in small pages costs more than decoding into them, so large buffers ask for huge ones.
  const bool huge = size >= 2 * paging::kHugePageBytes;
  const std::align_val_t alignment{huge ? paging::kHugePageBytes : 64};
  void* memory = ::operator new(size, alignment);
  std::shared_ptr<void> owner(memory, [=](void* block) { ::operator delete(block, alignment); });
  if (huge) paging::prefer_huge({static_cast<std::byte*>(memory), size});
  return {{static_cast<std::byte*>(memory), size}, std::move(owner), Origin::kOwned};
}

Bytes Bytes::copy_of(std::span<const std::byte> bytes) {
  Bytes copy = allocate(bytes.size());
  std::ranges::copy(bytes, copy.writable().begin());
  return copy;
}

Bytes Bytes::borrow(std::span<std::byte> view, std::shared_ptr<const void> owner) noexcept {
  return {view, std::move(owner), Origin::kBorrowed};
}

bool Bytes::exclusive() const noexcept {
  if (origin_ != Origin::kOwned || owner_.use_count() != 1) return false;
  // use_count() is a relaxed load. Our writes must follow the reads of a thread that just let go.
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

std::span<std::byte> Bytes::writable() {
  if (!exclusive()) *this = copy_of(view_);
  return {const_cast<std::byte*>(view_.data()), view_.size()};
}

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
