#include "quantmill/os/signals.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace quantmill {
namespace {

std::atomic<bool> stop_is_deferred = false;
std::atomic<bool> stop_requested = false;
std::atomic<bool> is_ending = false;
void (*explain_end)(SuddenEnd) noexcept = nullptr;

/// Several threads may fail at once. The first speaks, and the others wait for the end.
void explain_once(SuddenEnd cause) {
  stop_is_deferred = true;
  while (is_ending.exchange(true)) ::pause();
  explain_end(cause);
}

[[noreturn]] void end_with(SuddenEnd cause) {
  explain_once(cause);
  ::_exit(1);
}

void on_stop_signal(int /*signal*/) {
  if (!stop_is_deferred.exchange(true)) end_with(SuddenEnd::kInterrupted);
  stop_requested = true;
}

/// Reading through a mapping raises this where the file has shrunk.
void on_bus_error(int /*signal*/) { end_with(SuddenEnd::kInputFailed); }

void on_abort(int number) {
  if (errno == ENOMEM) end_with(SuddenEnd::kOutOfMemory);
  explain_once(SuddenEnd::kAborted);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_signals(void (*explain)(SuddenEnd) noexcept) {
  explain_end = explain;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, on_stop_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGBUS, on_bus_error);
  std::signal(SIGABRT, on_abort);
  // A write past the file size limit should fail like any other, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

void defer_stop_signals() { stop_is_deferred = true; }

bool stop_was_requested() { return stop_requested; }

}  // namespace quantmill
