// What the POSIX sources of this folder share.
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

/// An open file or folder. Its number is above those of the standard streams, even where they are
/// closed, so that nothing printed can land in it.
class Descriptor {
 public:
  /// Takes the flags and the mode of open(2). Throws kIo.
  Descriptor(std::filesystem::path path, int flags, mode_t mode = 0);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const noexcept { return number_; }
  const std::filesystem::path& path() const noexcept { return path_; }

  /// `call` is fsync or fdatasync. Throws kIo.
  void sync_with(int (*call)(int)) const;

 private:
  std::filesystem::path path_;
  int number_;
};

}  // namespace quantmill
