// What the handlers of all systems share. A signal handler may call these.
#pragma once

#include "quantmill/os/signals.h"

namespace quantmill {

/// Ends the program, unless defer_stop_signals() was called.
void on_stop_signal() noexcept;

/// Explains, and ends the program.
[[noreturn]] void end_suddenly(SuddenEnd cause) noexcept;

// Each system supplies the rest.

/// Has those two called for interruptions and for input that fails.
void set_system_handlers();

/// Ends the program with status 1, and runs none of its code on the way.
[[noreturn]] void end_at_once() noexcept;

/// Blocks this thread for a while, or for ever.
void pause_thread() noexcept;

}  // namespace quantmill
