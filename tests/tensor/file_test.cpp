#include "quantmill/os/file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <string>

#include "quantmill/os/process_name.h"
#include "quantmill/os/program.h"
#include "quantmill/tensor/text.h"
#include "support/files.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;
using Mode = SystemFile::Mode;

TEST(SystemFile, ReachesPast4GiBUnderAnyName) {
  const test::ScratchFolder folder;
  const fs::path path = folder.path("Модель-模型");
  constexpr std::uint64_t kFar = (std::uint64_t{1} << 32) + 5;
  SystemFile file(path, Mode::kCreate);
  file.write(kFar, std::as_bytes(std::span("far", 3)));
  std::array<std::byte, 3> bytes{};
  EXPECT_TRUE(file.read(kFar, bytes));
  EXPECT_EQ(as_text(bytes), "far");
  EXPECT_FALSE(file.read(kFar + 1, bytes));
  EXPECT_FALSE(file.read(kFar + 9, bytes));
  EXPECT_EQ(as_text(map_file(path).span().subspan(kFar)), "far");
  EXPECT_EQ(fs::directory_iterator(folder.path(""))->path().filename().string(), "Модель-模型");
}

TEST(SystemFile, HasOneLockThatEndsWithIt) {
  const test::ScratchFolder folder;
  SystemFile second(folder.path("lock"), Mode::kCreate);
  {
    SystemFile first(folder.path("lock"), Mode::kCreate);
    EXPECT_EQ(first.try_lock(), SystemFile::Lock::kTaken);
    EXPECT_EQ(second.try_lock(), SystemFile::Lock::kBusy);
  }
  EXPECT_EQ(second.try_lock(), SystemFile::Lock::kTaken);
  EXPECT_TRUE(second.is_at(folder.path("lock")));
  EXPECT_FALSE(second.is_at(folder.write("other", {})));
}

TEST(Paths, AMappedFileCanBeReplacedAndRemoved) {
  const test::ScratchFolder folder;
  make_folder(folder.path("inner"));
  const fs::path path = folder.write("inner/file", {}, "old");
  {
    const Bytes first = map_file(path);
    rename_file(folder.write("next", {}, "new"), path);
    const Bytes second = map_file(path);
    remove_file(path);
    EXPECT_FALSE(is_present(path));
    remove_file(folder.path("inner"));
    EXPECT_EQ(as_text(first.span()), "old");
    EXPECT_EQ(as_text(second.span()), "new");
  }
  EXPECT_TRUE(fs::is_empty(folder.path("")));
}

TEST(Process, KnowsItselfFromAnEarlierOneOfItsNumber) {
  EXPECT_EQ(state_of_process(own_process_name()), ProcessState::kRunning);
  EXPECT_EQ(state_of_process(own_process_name() + "0"), ProcessState::kEnded);
  EXPECT_EQ(state_of_process("far+away++1+1"), ProcessState::kUnknown);
  EXPECT_GE(build_id().size(), 16);
}

#ifndef _WIN32
TEST(Paths, AnAliasLeadsToItsFolder) {
  const test::ScratchFolder folder;
  folder.write("a", {}, "text");
  EXPECT_EQ(fs::file_size(*folder_alias(folder.path("")) / "a"), 4);
}

TEST(SystemFile, NeverTakesThePlaceOfAClosedStream) {
  const test::ScratchFolder folder;
  const fs::path path = folder.path("file");
  const auto print_with_streams_closed = [&] {
    ::close(STDOUT_FILENO);
    ::close(STDERR_FILENO);
    const SystemFile first(path, SystemFile::Mode::kCreate);
    const SystemFile second(path, SystemFile::Mode::kUpdate);
    ::_exit(::write(STDOUT_FILENO, "x", 1) < 0 && ::write(STDERR_FILENO, "x", 1) < 0 ? 0 : 1);
  };
  EXPECT_EXIT(print_with_streams_closed(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(std::filesystem::file_size(path), 0U);
}
#endif

}  // namespace
}  // namespace quantmill
