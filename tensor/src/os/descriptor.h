// What each system supplies for files. The sources beside this header are written over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <system_error>

#include "quantmill/os/file.h"

namespace quantmill {

struct FileStatus {
  enum class Kind : std::uint8_t { kRegular, kFolder, kOther };

  Kind kind = Kind::kOther;
  FileStamp stamp;
  std::int64_t changed_ns = 0;
  std::uint64_t allocated_bytes = 0;
};

/// Follows links, and never waits for a pipe. Leaves `status` alone if it fails.
std::error_code read_status(const std::filesystem::path& path, FileStatus& status) noexcept;

/// Removes the files that had to stay because they were mapped, where the system has such a rule.
void after_unmapping() noexcept;

/// An open file. It never stands in for a closed standard stream, so that nothing printed can land
/// in it. Each call throws kIo, and those that SystemFile has too do what it says of them.
class Descriptor {
 public:
#ifdef _WIN32
  using Handle = void*;
#else
  using Handle = int;
#endif

  Descriptor(std::filesystem::path path, SystemFile::Mode mode);
  /// A copy of a descriptor of the C library. `name` stands for its path.
  Descriptor(std::filesystem::path name, int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  Handle handle() const noexcept { return handle_; }
  const std::filesystem::path& path() const noexcept { return path_; }
  FileStatus status() const;

  /// Each returns how many bytes it got through. Only reading at the end gives none.
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> bytes) const;
  std::size_t write_some(std::uint64_t offset, std::span<const std::byte> bytes) const;

  /// Starts writing what is dirty and drops what is clean, where the system takes such a hint.
  void start_write_back() const noexcept;
  /// Does most of the work of a later sync(), and promises nothing.
  void flush() const;
  void sync() const;

  void reserve(std::uint64_t bytes) const;
  SystemFile::Lock try_lock() const;
  void copy_access(const std::filesystem::path& model) const;

 private:
  std::filesystem::path path_;
  Handle handle_;
};

}  // namespace quantmill
