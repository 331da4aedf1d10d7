// A parallel loop that lets exceptions out.
#pragma once

#include <cstdint>
#include <functional>

namespace quantmill {

/// Calls task(0) to task(count − 1) on at most `threads` threads, or OpenMP's default for 0. If any
/// throw, the earliest task's exception is passed on, whatever the number of threads.
void parallel_for(std::uint64_t count, int threads, const std::function<void(std::uint64_t)>& task);

}  // namespace quantmill
