// Threads: how many, and loops on them that let exceptions out. All work in a forked child too.
#pragma once

#include <cstdint>
#include <functional>

namespace quantmill {

/// The number of threads that `wanted` stands for, in every call that takes one. Zero or less means
/// OMP_NUM_THREADS, or else the cores of the affinity mask, within a container's CPU quota. It is
/// never more than 16 for each core.
int thread_count(int wanted);

/// Calls task(0) to task(count − 1) on at most thread_count(threads) threads. If any throw, the
/// earliest task's exception is passed on, whatever the number of threads.
void parallel_for(std::uint64_t count, int threads, const std::function<void(std::uint64_t)>& task);

/// Calls `work` once on each of thread_count(threads) threads, and tells it whether that is the
/// calling one. It must not throw. Returns how many threads there were.
int on_each_thread(int threads, const std::function<void(bool is_caller)>& work);

}  // namespace quantmill
