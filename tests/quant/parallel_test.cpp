#include "quantmill/quant/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace quantmill {
namespace {

bool loops_on_three_threads() {
  std::atomic<std::uint64_t> sum = 0;
  parallel_for(100, 3, [&](std::uint64_t index) { sum += index; });
  std::atomic<int> callers = 0;
  const int threads = on_each_thread(3, [&](bool is_caller) { callers += is_caller ? 1 : 0; });
  return sum == 4950 && threads == 3 && callers == 1;
}

TEST(Parallel, LoopsUseTheThreadsAskedFor) { EXPECT_TRUE(loops_on_three_threads()); }

#ifndef _WIN32
TEST(Parallel, LoopsWorkOnBothSidesOfAFork) {
  ASSERT_TRUE(loops_on_three_threads());
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    ::alarm(60);  // Ends a child that hangs.
    ::_exit(loops_on_three_threads() ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(loops_on_three_threads());
}
#endif

TEST(Parallel, AnAbsurdNumberOfThreadsIsCut) {
  EXPECT_EQ(thread_count(5), 5);
  EXPECT_EQ(thread_count(-1), thread_count(0));
  EXPECT_LE(thread_count(1 << 30), 16 * static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace
}  // namespace quantmill
