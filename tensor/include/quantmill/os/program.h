// The running program: which build it is, its copies, and starting another.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace quantmill {

/// Bytes that tell this build of the program or shared library that holds quantmill from others.
std::vector<std::byte> build_id();

/// The arguments of main(), with the program's name first. On Windows they are UTF-8.
std::vector<std::string> command_line_of(int argc, char** argv);

/// Has `prepare` called whenever a thread is about to fork the process, on that thread.
void call_before_fork(void (*prepare)()) noexcept;

/// Lets the program `name` take this one's place, with this command line: the one in this program's
/// folder, or else one on the PATH. Returns only if there is none.
void become_program(const std::string& name, std::vector<std::string> command_line);

}  // namespace quantmill
