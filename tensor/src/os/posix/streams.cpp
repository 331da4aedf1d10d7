#include "quantmill/os/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <tuple>

#include "os/posix/calls.h"

namespace quantmill {
namespace {

constexpr const char* kNullDevice = "/dev/null";

int number_of_stream(Stream stream) {
  return stream == Stream::kOutput ? STDOUT_FILENO : STDERR_FILENO;
}

void discard_if_pending(const sigset_t& broken_pipe) {
  sigset_t pending;
  int number = 0;
  if (::sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1) {
    ::sigwait(&broken_pipe, &number);
  }
}

}  // namespace

void reserve_standard_streams() noexcept {
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
    // A new descriptor gets the lowest free number, which is this one.
    if (::fcntl(number, F_GETFD) < 0) ::open(kNullDevice, O_RDONLY);
  }
}

void silence_standard_streams() noexcept {
  std::ignore = std::freopen(kNullDevice, "w", stdout);
  std::ignore = std::freopen(kNullDevice, "w", stderr);
}

void write_to_stream(Stream stream, std::string_view text) noexcept {
  const int file = number_of_stream(stream);
  // SIGPIPE is held back only here, so that `quantmill info | head` still ends without a word.
#ifdef F_SETNOSIGPIPE
  // macOS raises it for the whole process, where one thread's mask is no help.
  const int was_quiet = ::fcntl(file, F_GETNOSIGPIPE);
  ::fcntl(file, F_SETNOSIGPIPE, 1);
#endif
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  sigset_t before;
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  while (!text.empty()) {
    const ssize_t count = despite_signals([&] { return ::write(file, text.data(), text.size()); });
    if (count < 0 && errno == EPIPE) discard_if_pending(broken_pipe);
    if (count <= 0) break;
    text.remove_prefix(count);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
#ifdef F_SETNOSIGPIPE
  ::fcntl(file, F_SETNOSIGPIPE, was_quiet);
#endif
}

bool is_terminal(Stream stream) noexcept { return ::isatty(number_of_stream(stream)) == 1; }

std::optional<int> terminal_columns(Stream stream) noexcept {
  winsize size{};
  if (::ioctl(number_of_stream(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return {};
  return size.ws_col;
}

}  // namespace quantmill
