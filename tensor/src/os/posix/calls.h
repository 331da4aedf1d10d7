// What the POSIX sources share.
#pragma once

#include <sys/types.h>

#include <cerrno>
#include <filesystem>

namespace quantmill {

template <class Call>
auto despite_signals(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// open(2), with a number above those of the standard streams. Throws kIo.
int open_above_streams(const std::filesystem::path& path, int flags, mode_t mode = 0);

// Linux has calls of its own for these: see fast_linux.cpp, and fast_plain.cpp for other systems.

/// As fsync(2), but it may leave out what is not needed to read the data.
int sync_data(int file);
/// Starts writing the file's dirty pages, and drops its clean ones.
void drop_cached_pages(int file) noexcept;
/// Sets the size as ftruncate(2) does. Then claims the disk space, and fails only if writing would.
int resize_and_claim(int file, off_t size);

/// Whether a claim of space that failed for this cause says that writing would fail too. File
/// systems and sandboxes have many other ways to say that they cannot claim.
inline bool foretells_failed_write(int cause) {
  return cause == ENOSPC || cause == EDQUOT || cause == EFBIG || cause == EIO;
}

}  // namespace quantmill
