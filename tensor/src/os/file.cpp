#include "quantmill/os/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <future>
#include <mutex>
#include <tuple>

#include "descriptor.h"

namespace quantmill {
namespace {

/// Starting write-back after every piece costs a tenth of the time of a copy; at this step,
/// nothing.
constexpr std::uint64_t kWriteBackBytes = 16 << 20;
constexpr std::uint64_t kFlushBytes = 64 << 20;
constexpr mode_t kOwnerOnly = 0600;

int open_flags(SystemFile::Mode mode) {
  if (mode == SystemFile::Mode::kRead) return O_RDONLY;
  return O_RDWR | O_NOFOLLOW | (mode == SystemFile::Mode::kUpdate ? 0 : O_CREAT);
}

}  // namespace

struct SystemFile::State {
  State(std::filesystem::path path, Mode mode)
      : file(std::move(path), open_flags(mode), mode == Mode::kCreatePrivate ? kOwnerOnly : 0666) {}

  /// Syncs on another thread, unless that is still at it. Write-back alone leaves data in the cache
  /// of a drive or of a virtual machine's host, and emptying that at the end took a fifth of a run.
  void start_flush() {
    const std::lock_guard lock(flush_mutex);
    if (flush.valid()) {
      if (flush.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
      flush.get();
    }
    flush = std::async([this] { file.sync_with(::fdatasync); });
  }

  Descriptor file;
  std::atomic<std::uint64_t> written = 0;
  std::mutex flush_mutex;
  std::future<void> flush;
};

SystemFile::SystemFile(std::filesystem::path path, Mode mode) {
  if (mode == Mode::kCreatePrivate) ::chmod(path.c_str(), kOwnerOnly);
  state_ = std::make_unique<State>(std::move(path), mode);
}

SystemFile::~SystemFile() {
  if (state_->flush.valid()) state_->flush.wait();
}

bool SystemFile::read(std::uint64_t offset, std::span<std::byte> bytes) {
  const Descriptor& file = state_->file;
  while (!bytes.empty()) {
    const ssize_t count = despite_signals([&] {
      return ::pread(file.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    if (count < 0) throw io_error(file.path(), "read", errno);
    if (count == 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

void SystemFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  const Descriptor& file = state_->file;
  const std::uint64_t size = bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = despite_signals([&] {
      return ::pwrite(file.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    if (count <= 0) throw io_error(file.path(), "write", count < 0 ? errno : ENOSPC);
    offset += count;
    bytes = bytes.subspan(count);
  }
  const std::uint64_t before = state_->written.fetch_add(size);
  if (before % kWriteBackBytes + size >= kWriteBackBytes) {
    // This starts writing what is dirty and drops what is clean. The output then cycles through a
    // few pages: it does not push the source out of the cache, and a virtual machine need not ask
    // its host for fresh memory, which took three quarters of the time of a copy.
    ::posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
  }
  if (before % kFlushBytes + size >= kFlushBytes) state_->start_flush();
}

void SystemFile::sync() {
  // The system reports a failed write-back only once, and may have told the flush.
  const std::lock_guard lock(state_->flush_mutex);
  if (state_->flush.valid()) state_->flush.get();
  state_->file.sync_with(::fsync);
}

void SystemFile::reserve(std::uint64_t bytes) {
  const Descriptor& file = state_->file;
  const auto size = static_cast<off_t>(bytes);
  if (despite_signals([&] { return ::ftruncate(file.number(), size); }) != 0) {
    throw io_error(file.path(), "write", errno);
  }
  if (size == 0 || despite_signals([&] { return ::fallocate(file.number(), 0, 0, size); }) == 0) {
    return;
  }
  // File systems and sandboxes have many ways to say that they cannot. These say that writing would
  // fail too.
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO) {
    throw io_error(file.path(), "write", errno);
  }
}

SystemFile::Lock SystemFile::try_lock() {
  if (despite_signals([&] { return ::flock(state_->file.number(), LOCK_EX | LOCK_NB); }) == 0) {
    return Lock::kTaken;
  }
  return errno == EWOULDBLOCK ? Lock::kBusy : Lock::kUnavailable;
}

void SystemFile::copy_access(const std::filesystem::path& model) {
  const int number = state_->file.number();
  struct stat old {};
  if (::stat(model.c_str(), &old) != 0) return;
  // Only root may give a file away, but any member of its group may keep that.
  if (::fchown(number, old.st_uid, old.st_gid) != 0) {
    std::ignore = ::fchown(number, static_cast<uid_t>(-1), old.st_gid);
  }
  // This fails only on file systems that have no permissions.
  ::fchmod(number, old.st_mode & ACCESSPERMS);
}

bool SystemFile::is_at(const std::filesystem::path& path) const {
  struct stat own {};
  const auto other = FileStamp::of(path);
  return other && ::fstat(state_->file.number(), &own) == 0 &&
         other->same_file({own.st_dev, own.st_ino});
}

}  // namespace quantmill
