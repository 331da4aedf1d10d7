#include "quantmill/os/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace quantmill {
namespace {

/// Starting write-back after every piece costs a tenth of the time of a copy; at this step,
/// nothing.
constexpr std::uint64_t kWriteBackBytes = 16 << 20;
constexpr std::uint64_t kFlushBytes = 64 << 20;

template <class Call>
auto despite_signals(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace

Error io_error(const std::filesystem::path& path, std::string_view action, int cause) {
  return {ErrorCode::kIo, fmt::format("{}: cannot {}: {}", path.string(), action,
                                      std::generic_category().message(cause))};
}

SystemFile::SystemFile(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)),
      descriptor_(despite_signals([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, mode); })) {
  if (descriptor_ < 0) throw io_error(path_, "open", errno);
}

SystemFile::~SystemFile() {
  if (flush_.valid()) flush_.wait();
  ::close(descriptor_);
}

bool SystemFile::read(std::uint64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = despite_signals([&] {
      return ::pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    if (count < 0) throw io_error(path_, "read", errno);
    if (count == 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

void SystemFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  const std::uint64_t size = bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = despite_signals([&] {
      return ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    if (count <= 0) throw io_error(path_, "write", count < 0 ? errno : ENOSPC);
    offset += count;
    bytes = bytes.subspan(count);
  }
  const std::uint64_t before = written_.fetch_add(size);
  if (before % kWriteBackBytes + size >= kWriteBackBytes) {
    // This starts writing what is dirty and drops what is clean. The output then cycles through a
    // few pages: it does not push the source out of the cache, and a virtual machine need not ask
    // its host for fresh memory, which took three quarters of the time of a copy.
    ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
  }
  if (before % kFlushBytes + size >= kFlushBytes) start_flush();
}

void SystemFile::start_flush() {
  const std::lock_guard lock(flush_mutex_);
  if (flush_.valid()) {
    if (flush_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
    flush_.get();
  }
  flush_ = std::async([this] { sync_with(::fdatasync); });
}

void SystemFile::sync() {
  // The system reports a failed write-back only once, and may have told the flush.
  const std::lock_guard lock(flush_mutex_);
  if (flush_.valid()) flush_.get();
  sync_with(::fsync);
}

void SystemFile::sync_with(int (*call)(int)) const {
  if (despite_signals([&] { return call(descriptor_); }) == 0) return;
  const int cause = errno;
  if (cause == EINVAL) return;  // Some file systems have no way to sync a folder.
  // The cache now calls pages clean that the disk lacks. A resumed run must not believe them.
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
  throw io_error(path_, "write", cause);
}

void SystemFile::reserve(std::uint64_t bytes) {
  const auto size = static_cast<off_t>(bytes);
  if (despite_signals([&] { return ::ftruncate(descriptor_, size); }) != 0 ||
      (size > 0 && despite_signals([&] { return ::fallocate(descriptor_, 0, 0, size); }) != 0 &&
       errno != EOPNOTSUPP)) {
    throw io_error(path_, "write", errno);
  }
}

bool SystemFile::try_lock() {
  if (despite_signals([&] { return ::flock(descriptor_, LOCK_EX | LOCK_NB); }) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw io_error(path_, "lock", errno);
}

void SystemFile::copy_access(const std::filesystem::path& model) {
  struct stat old {};
  if (::stat(model.c_str(), &old) != 0) return;
  // Only root may give a file away, but any member of its group may keep that.
  if (::fchown(descriptor_, old.st_uid, old.st_gid) != 0) {
    std::ignore = ::fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid);
  }
  // This fails only on file systems that have no permissions.
  ::fchmod(descriptor_, old.st_mode & ACCESSPERMS);
}

bool SystemFile::is_at(const std::filesystem::path& path) const {
  struct stat own {};
  const auto other = FileStamp::of(path);
  return other && ::fstat(descriptor_, &own) == 0 && other->same_file({own.st_dev, own.st_ino});
}

void sync_folder(const std::filesystem::path& folder) {
  SystemFile(folder, O_RDONLY | O_DIRECTORY).sync();
}

void rename_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return;
  const int cause = errno;
  throw io_error(from, "rename it to " + to.string(), cause);
}

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::uint64_t allocated_bytes(const std::filesystem::path& path) noexcept {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
}

std::int64_t change_time_ns(const std::filesystem::path& path) noexcept {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return 0;
  return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

}  // namespace quantmill
