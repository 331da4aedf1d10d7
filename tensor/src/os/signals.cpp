#include "quantmill/os/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "quantmill/os/streams.h"

namespace quantmill {
namespace {

std::atomic<bool> stop_is_deferred = false;
std::atomic<bool> stop_requested = false;

[[noreturn]] void end_with(std::string_view line) {
  write_standard_error(line);
  ::_exit(1);
}

void on_stop_signal(int /*signal*/) {
  if (!stop_is_deferred) end_with("quantmill: interrupted\n");
  stop_requested = true;
}

/// Reading through a mapping raises this where the file has shrunk.
void on_bus_error(int /*signal*/) {
  end_with("quantmill: an input file shrank or failed while it was read\n");
}

}  // namespace

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, on_stop_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGBUS, on_bus_error);
  // A write past the file size limit should fail like any other, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

void defer_stop_signals() { stop_is_deferred = true; }

bool stop_was_requested() { return stop_requested; }

}  // namespace quantmill
