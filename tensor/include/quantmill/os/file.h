// Open files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "quantmill/os/io_error.h"
#include "quantmill/os/paths.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {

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

/// A file that the system has open. It never stands in for a closed standard stream. Each call
/// throws kIo.
class SystemFile final : public OpenFile {
 public:
  /// All but the first can write too, and refuse a link.
  enum class Mode : std::uint8_t {
    kRead,
    kUpdate,
    kCreate,  ///< Makes the file if there is none.
    /// The same, and leaves it to its owner alone, whatever it allowed before. On Windows it only
    /// ceases to be read-only.
    kCreatePrivate,
  };

  enum class Lock : std::uint8_t {
    kTaken,
    kBusy,         ///< Another has it.
    kUnavailable,  ///< The file system has no locks.
  };

  SystemFile(std::filesystem::path path, Mode mode);
  ~SystemFile() override;

  bool read(std::uint64_t offset, std::span<std::byte> bytes) override;
  /// Also starts write-back now and then, so that sync() has little left to wait for.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) override;
  void sync() override;

  /// Sets the size, and claims the disk space where the file system can.
  void reserve(std::uint64_t bytes);
  /// Asks for a lock that ends with this object or the process.
  Lock try_lock();
  /// Gives this file the permissions of another, and its owner where that is allowed.
  void copy_access(const std::filesystem::path& model);
  /// Whether `path` still leads to this file.
  bool is_at(const std::filesystem::path& path) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace quantmill
