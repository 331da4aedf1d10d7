#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "os/posix/calls.h"

namespace quantmill {
namespace {

int open_in_mode(const std::filesystem::path& path, SystemFile::Mode mode) {
  using Mode = SystemFile::Mode;
  constexpr mode_t kOwnerOnly = 0600;
  if (mode == Mode::kRead) return open_above_streams(path, O_RDONLY);
  if (mode == Mode::kCreatePrivate) ::chmod(path.c_str(), kOwnerOnly);
  return open_above_streams(path, O_RDWR | O_NOFOLLOW | (mode == Mode::kUpdate ? 0 : O_CREAT),
                            mode == Mode::kCreatePrivate ? kOwnerOnly : 0666);
}

int copy_above_streams(int file) { return ::fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

std::int64_t nanoseconds_of(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

FileStatus status_from(const struct stat& status) {
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
  const timespec changed = status.st_ctimespec;
#else
  const timespec modified = status.st_mtim;
  const timespec changed = status.st_ctim;
#endif
  using Kind = FileStatus::Kind;
  const Kind other = S_ISDIR(status.st_mode) ? Kind::kFolder : Kind::kOther;
  return {S_ISREG(status.st_mode) ? Kind::kRegular : other,
          {static_cast<std::uint64_t>(status.st_dev), status.st_ino,
           static_cast<std::uint64_t>(status.st_size), nanoseconds_of(modified)},
          nanoseconds_of(changed),
          static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE};
}

/// macOS refuses to move 2 GiB in one call.
std::size_t within_one_call(std::size_t bytes) { return std::min(bytes, std::size_t{1} << 30); }

void sync_with(int (*call)(int), int file, const std::filesystem::path& path) {
  if (despite_signals([&] { return call(file); }) == 0) return;
  const int cause = errno;
  // Some file systems have no way to sync, most often a folder. On macOS the last two differ.
  for (const int lack : {EINVAL, ENOSYS, EOPNOTSUPP, ENOTSUP}) {
    if (cause == lack) return;
  }
  // The cache now calls pages clean that the disk lacks. A resumed run must not believe them.
  drop_cached_pages(file);
  throw io_error(path, "write", cause);
}

/// On macOS, fsync(2) leaves the data in the drive's own cache.
int sync_fully(int file) {
#ifdef F_FULLFSYNC
  // Network file systems lack it.
  if (::fcntl(file, F_FULLFSYNC) == 0) return 0;
  if (errno == EINTR || foretells_failed_write(errno)) return -1;
#endif
  return ::fsync(file);
}

}  // namespace

int open_above_streams(const std::filesystem::path& path, int flags, mode_t mode) {
  const int file = despite_signals([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
  if (file < 0) throw io_error(path, "open", errno);
  if (file > STDERR_FILENO) return file;
  const int copy = copy_above_streams(file);
  const int cause = errno;
  ::close(file);
  if (copy < 0) throw io_error(path, "open", cause);
  return copy;
}

std::error_code read_status(const std::filesystem::path& path, FileStatus& status) noexcept {
  struct stat found {};
  if (::stat(path.c_str(), &found) != 0) return {errno, std::generic_category()};
  status = status_from(found);
  return {};
}

void after_unmapping() noexcept {}

Descriptor::Descriptor(std::filesystem::path path, SystemFile::Mode mode)
    : path_(std::move(path)), handle_(open_in_mode(path_, mode)) {}

Descriptor::Descriptor(std::filesystem::path name, int number)
    : path_(std::move(name)), handle_(copy_above_streams(number)) {
  if (handle_ < 0) throw io_error(path_, "use it", errno);
}

Descriptor::~Descriptor() { ::close(handle_); }

FileStatus Descriptor::status() const {
  struct stat found {};
  if (::fstat(handle_, &found) != 0) throw io_error(path_, "use it", errno);
  return status_from(found);
}

std::size_t Descriptor::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  const ssize_t count = despite_signals([&] {
    return ::pread(handle_, bytes.data(), within_one_call(bytes.size()),
                   static_cast<off_t>(offset));
  });
  if (count < 0) throw io_error(path_, "read", errno);
  return count;
}

std::size_t Descriptor::write_some(std::uint64_t offset, std::span<const std::byte> bytes) const {
  const ssize_t count = despite_signals([&] {
    return ::pwrite(handle_, bytes.data(), within_one_call(bytes.size()),
                    static_cast<off_t>(offset));
  });
  if (count <= 0) throw io_error(path_, "write", count < 0 ? errno : ENOSPC);
  return count;
}

void Descriptor::start_write_back() const noexcept { drop_cached_pages(handle_); }

void Descriptor::flush() const { sync_with(sync_data, handle_, path_); }

void Descriptor::sync() const { sync_with(sync_fully, handle_, path_); }

void Descriptor::reserve(std::uint64_t bytes) const {
  if (despite_signals([&] { return resize_and_claim(handle_, static_cast<off_t>(bytes)); }) != 0) {
    throw io_error(path_, "write", errno);
  }
}

SystemFile::Lock Descriptor::try_lock() const {
  using Lock = SystemFile::Lock;
  if (despite_signals([&] { return ::flock(handle_, LOCK_EX | LOCK_NB); }) == 0) {
    return Lock::kTaken;
  }
  return errno == EWOULDBLOCK ? Lock::kBusy : Lock::kUnavailable;
}

void Descriptor::copy_access(const std::filesystem::path& model) const {
  struct stat old {};
  if (::stat(model.c_str(), &old) != 0) return;
  // Only root may give a file away, but any member of its group may keep that.
  if (::fchown(handle_, old.st_uid, old.st_gid) != 0) {
    std::ignore = ::fchown(handle_, static_cast<uid_t>(-1), old.st_gid);
  }
  // This fails only on file systems that have no permissions.
  ::fchmod(handle_, old.st_mode & ACCESSPERMS);
}

}  // namespace quantmill
