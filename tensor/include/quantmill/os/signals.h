// How signals end a program: with a message and status 1. The libraries themselves set no handler.
#pragma once

namespace quantmill {

/// From now on Ctrl-C, a termination or a hang-up ends the program at once.
void catch_signals();

/// From now on they only ask it to stop, since there are partial files to account for.
void defer_stop_signals();

bool stop_was_requested();

}  // namespace quantmill
