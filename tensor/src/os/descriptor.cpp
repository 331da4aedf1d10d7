#include "descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "quantmill/os/io_error.h"

namespace quantmill {

Descriptor::Descriptor(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)),
      number_(despite_signals([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, mode); })) {
  if (number_ < 0) throw io_error(path_, "open", errno);
  if (number_ > STDERR_FILENO) return;
  const int low = std::exchange(number_, ::fcntl(number_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const int cause = errno;
  ::close(low);
  if (number_ < 0) throw io_error(path_, "open", cause);
}

Descriptor::~Descriptor() { ::close(number_); }

void Descriptor::sync_with(int (*call)(int)) const {
  if (despite_signals([&] { return call(number_); }) == 0) return;
  const int cause = errno;
  // Some file systems have no way to sync, most often a folder.
  if (cause == EINVAL || cause == ENOSYS || cause == EOPNOTSUPP) return;
  // The cache now calls pages clean that the disk lacks. A resumed run must not believe them.
  ::posix_fadvise(number_, 0, 0, POSIX_FADV_DONTNEED);
  throw io_error(path_, "write", cause);
}

}  // namespace quantmill
