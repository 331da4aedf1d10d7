// The system calls on files that planning and running make.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <memory>
#include <mutex>
#include <string_view>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {

/// As in "out.gguf: cannot write: No space left on device".
Error io_error(const std::filesystem::path& path, std::string_view action, int cause);

/// An existing file, open for reading and writing by many threads. Each call throws kIo.
class OpenFile {
 public:
  virtual ~OpenFile() = default;
  /// Returns whether the file held all those bytes.
  virtual bool read(std::uint64_t offset, std::span<std::byte> bytes) = 0;
  virtual void write(std::uint64_t offset, std::span<const std::byte> bytes) = 0;
  /// Returns once all that was written is on the disk.
  virtual void sync() = 0;
};

/// An open file or folder. Each call throws kIo.
class SystemFile final : public OpenFile {
 public:
  /// Takes the flags and the mode of open(2).
  SystemFile(std::filesystem::path path, int flags, mode_t mode = 0666);
  SystemFile(const SystemFile&) = delete;
  SystemFile& operator=(const SystemFile&) = delete;
  ~SystemFile() override;

  bool read(std::uint64_t offset, std::span<std::byte> bytes) override;
  /// Also starts write-back now and then, so that sync() has little left to wait for.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) override;
  void sync() override;

  /// Sets the size, and claims the disk space where the file system can.
  void reserve(std::uint64_t bytes);
  /// Takes a lock that ends with this object or the process. Returns false if another has it.
  bool try_lock();
  /// Gives this file the permissions of another, and its owner where that is allowed.
  void copy_access(const std::filesystem::path& model);
  /// Whether `path` still leads to this file.
  bool is_at(const std::filesystem::path& path) const;

 private:
  /// Syncs on another thread, unless that is still at it. Write-back alone leaves data in the cache
  /// of a drive or of a virtual machine's host, and emptying that at the end took a fifth of a run.
  void start_flush();
  void sync_with(int (*call)(int)) const;

  std::filesystem::path path_;
  int descriptor_;
  std::atomic<std::uint64_t> written_ = 0;
  std::mutex flush_mutex_;
  std::future<void> flush_;
};

/// Makes the renames in a folder durable.
void sync_folder(const std::filesystem::path& folder);

void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// The folder that holds `path`, which is "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// The disk space that a file takes, or 0 if there is no such file.
std::uint64_t allocated_bytes(const std::filesystem::path& path) noexcept;

/// When the file's data or attributes last changed. Unlike its modification time, nobody can set
/// it.
std::int64_t change_time_ns(const std::filesystem::path& path) noexcept;

}  // namespace quantmill
