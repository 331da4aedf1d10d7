#include "quantmill/os/file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <string>

namespace quantmill {
namespace {

TEST(SystemFile, NeverTakesThePlaceOfAClosedStream) {
  const std::filesystem::path path =
      std::filesystem::path(testing::TempDir()) / ("quantmill-file-" + std::to_string(::getpid()));
  const auto print_with_streams_closed = [&] {
    ::close(STDOUT_FILENO);
    ::close(STDERR_FILENO);
    const SystemFile first(path, SystemFile::Mode::kCreate);
    const SystemFile second(path, SystemFile::Mode::kUpdate);
    ::_exit(::write(STDOUT_FILENO, "x", 1) < 0 && ::write(STDERR_FILENO, "x", 1) < 0 ? 0 : 1);
  };
  EXPECT_EXIT(print_with_streams_closed(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(std::filesystem::file_size(path), 0U);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace quantmill
