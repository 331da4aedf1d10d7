#include <unistd.h>

#include <csignal>
#include <initializer_list>

#include "os/stop.h"

namespace quantmill {

void end_at_once() noexcept { ::_exit(1); }

void pause_thread() noexcept { ::pause(); }

void set_system_handlers() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, [](int) { on_stop_signal(); }) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // Reading through a mapping raises this where the file has shrunk.
  std::signal(SIGBUS, [](int) { end_suddenly(SuddenEnd::kInputFailed); });
  // A write past the file size limit should fail like any other, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace quantmill
