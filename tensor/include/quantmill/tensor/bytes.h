// Shared bytes that are copied on write.
#pragma once

#include <cstddef>
#include <cstdint>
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

  /// New memory that is not initialised, aligned to 64 bytes. Fill it through writable().
  static Bytes allocate(std::size_t size);
  /// New memory with the same contents.
  static Bytes copy_of(std::span<const std::byte> bytes);
  /// Shares memory that its owner may still write to, such as an array of another framework.
  static Bytes borrow(std::span<std::byte> view, std::shared_ptr<const void> owner) noexcept;

  const std::byte* data() const noexcept { return view_.data(); }
  std::size_t size() const noexcept { return view_.size(); }
  std::span<const std::byte> span() const noexcept { return view_; }

  /// The file that these bytes lie in, or null.
  const Mapping* mapping() const noexcept { return mapping_; }

  /// Throws kOutOfRange unless the part lies inside.
  Bytes slice(std::size_t offset, std::size_t size) const;

  /// Whether nobody may write to this memory, as with a mapped file.
  bool read_only() const noexcept { return origin_ == Origin::kConstant; }
  /// Whether nothing else can see this memory, so that writable() needs no copy.
  bool exclusive() const noexcept;

  /// The bytes for writing. Unless they are exclusive, this object first moves to a copy of its
  /// own. Finish writing before you copy or slice the object.
  std::span<std::byte> writable();

 private:
  friend class Mapping;
  enum class Origin : std::uint8_t { kConstant, kBorrowed, kOwned };

  Bytes(std::span<std::byte> view, std::shared_ptr<const void> owner, Origin origin) noexcept
      : view_(view), owner_(std::move(owner)), origin_(origin) {}

  std::span<const std::byte> view_;
  std::shared_ptr<const void> owner_;
  const Mapping* mapping_ = nullptr;
  Origin origin_ = Origin::kConstant;
};

}  // namespace quantmill
