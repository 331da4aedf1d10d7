#include "os/stop.h"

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
  while (is_ending.exchange(true)) pause_thread();
  explain_end(cause);
}

void on_abort(int number) {
  if (errno == ENOMEM) end_suddenly(SuddenEnd::kOutOfMemory);
  explain_once(SuddenEnd::kAborted);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void on_stop_signal() noexcept {
  if (!stop_is_deferred.exchange(true)) end_suddenly(SuddenEnd::kInterrupted);
  stop_requested = true;
}

void end_suddenly(SuddenEnd cause) noexcept {
  explain_once(cause);
  end_at_once();
}

void catch_signals(void (*explain)(SuddenEnd) noexcept) {
  explain_end = explain;
  std::signal(SIGABRT, on_abort);
  set_system_handlers();
}

void defer_stop_signals() { stop_is_deferred = true; }

bool stop_was_requested() { return stop_requested; }

}  // namespace quantmill
