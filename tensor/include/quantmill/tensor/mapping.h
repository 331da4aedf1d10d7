// Files mapped into memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "quantmill/tensor/bytes.h"

namespace quantmill {

/// Which file a path leads to, and what state it is in.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;

  /// Follows links. Empty if there is no such file.
  static std::optional<FileStamp> of(const std::filesystem::path& path) noexcept;

  bool same_file(const FileStamp& other) const noexcept {
    return device == other.device && inode == other.inode;
  }
  bool operator==(const FileStamp&) const = default;
};

/// A whole regular file, mapped read-only. It holds no file descriptor.
class Mapping {
 public:
  /// Throws kIo, naming the path and the cause.
  explicit Mapping(std::filesystem::path path);
  /// Maps the file that the C library has open under this number. The descriptor stays the caller's
  /// and keeps its position, and path() is "descriptor N".
  explicit Mapping(int descriptor);
  ~Mapping();

  const std::filesystem::path& path() const noexcept { return path_; }
  /// False if it was made from a descriptor, so that path() leads nowhere.
  bool has_path() const noexcept { return has_path_; }
  /// The file's state when it was mapped.
  const FileStamp& stamp() const noexcept { return stamp_; }
  std::span<const std::byte> span() const noexcept;

  /// Maps `part` of span() again, for writing. It shares the file's pages until they are written,
  /// and writes reach neither the file nor any other mapping. Empty if the path no longer leads to
  /// the file as it was, or if the system refuses.
  std::optional<Bytes> map_privately(std::span<const std::byte> part) const;

 private:
  struct Region;
  std::filesystem::path path_;
  bool has_path_ = true;
  FileStamp stamp_;
  std::unique_ptr<Region> region_;
};

inline Bytes map_file(const std::filesystem::path& path) {
  return Bytes(std::make_shared<const Mapping>(path));
}

}  // namespace quantmill
