// How signals end a program: with a message and status 1. The libraries themselves set no handler.
#pragma once

#include <cstdint>

namespace quantmill {

enum class SuddenEnd : std::uint8_t {
  kInterrupted,  ///< By Ctrl-C, a termination or a hang-up.
  kInputFailed,  ///< A mapped file shrank, or its disk failed.
  kOutOfMemory,  ///< A library aborted for that reason.
  kAborted,      ///< For another. The program then ends as after any abort(), not with status 1.
};

/// From now on each of those ends the program at once. `explain` is called first, at most once, and
/// may do only what a signal handler may.
void catch_signals(void (*explain)(SuddenEnd) noexcept);

/// From now on an interruption only asks it to stop, since there are partial files to account for.
void defer_stop_signals();

bool stop_was_requested();

}  // namespace quantmill
