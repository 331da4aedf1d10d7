// Shared, read-only bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace quantmill {

class Mapping;

/// A run of bytes that keeps its owner alive: a heap buffer, a mapped file or anything else. Copies
/// and slices share the bytes, and may be used from many threads.
class Bytes {
 public:
  Bytes() = default;
  /// Takes over a buffer.
  explicit Bytes(std::vector<std::byte> buffer);
  /// All of a mapped file.
  explicit Bytes(const std::shared_ptr<const Mapping>& mapping);
  /// Shares `view`, which `owner` keeps alive. Without an owner, the caller must do that.
  Bytes(std::span<const std::byte> view, std::shared_ptr<const void> owner) noexcept
      : view_(view), owner_(std::move(owner)) {}

  const std::byte* data() const noexcept { return view_.data(); }
  std::size_t size() const noexcept { return view_.size(); }
  std::span<const std::byte> span() const noexcept { return view_; }

  /// The file that these bytes lie in, or null.
  const Mapping* mapping() const noexcept { return mapping_; }

  /// Throws kOutOfRange unless the part lies inside.
  Bytes slice(std::size_t offset, std::size_t size) const;

 private:
  std::span<const std::byte> view_;
  std::shared_ptr<const void> owner_;
  const Mapping* mapping_ = nullptr;
};

}  // namespace quantmill
