#include "quantmill/tensor/mapping.h"

#include <sys/stat.h>

#include "quantmill/os/paths.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill {
namespace {

Bytes filled(std::size_t size, int value) {
  return Bytes(std::vector(size, static_cast<std::byte>(value)));
}

TEST(Bytes, ASliceKeepsItsOwnerAlive) {
  const Bytes part = filled(8, 3).slice(6, 2);
  EXPECT_EQ(part.span()[1], std::byte{3});
  EXPECT_TRUE(test::throws(ErrorCode::kOutOfRange, "offset 1", [&] { part.slice(1, SIZE_MAX); }));
}

TEST(Bytes, NewMemoryIsAlignedAtEverySize) {
  for (const std::size_t size : {0, 1, 5 << 20}) {
    const Bytes bytes = Bytes::allocate(size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(bytes.data()) % 64, 0U);
    EXPECT_TRUE(bytes.exclusive());
  }
}

TEST(Mapping, SaysWhyItCannotMap) {
  const test::ScratchFolder folder;
#ifdef _WIN32
  const std::string device = "NUL";
#else
  const std::string device = folder.path("pipe");
  ASSERT_EQ(::mkfifo(device.c_str(), 0600), 0);
#endif
  EXPECT_TRUE(
      test::throws(ErrorCode::kIo, "absent: No such", [&] { map_file(folder.path("absent")); }));
  EXPECT_TRUE(test::throws(ErrorCode::kIo, "directory", [&] { map_file(folder.path(".")); }));
  EXPECT_TRUE(test::throws(ErrorCode::kIo, "regular", [&] { map_file(device); }));
  EXPECT_EQ(map_file(folder.write("empty", {})).size(), 0U);
}

TEST(Mapping, AWriteToItsTensorLeavesTheFileAlone) {
  const test::ScratchFolder folder;
  const std::string path = folder.write("file", filled(4, 1));
  Tensor tensor(DType::U8, {4}, map_file(path));
  EXPECT_TRUE(tensor.bytes().read_only());
  tensor.set({2}, 200);
  EXPECT_EQ(tensor, Tensor::from_values({4}, std::array<std::uint8_t, 4>{1, 1, 200, 1}));
  EXPECT_EQ(tensor.bytes().mapping(), nullptr);
  EXPECT_EQ(map_file(path).span()[2], std::byte{1});
}

TEST(Mapping, APrivateMappingIsOfTheSameFileOrAbsent) {
  const test::ScratchFolder folder;
  const Bytes file = map_file(folder.write("file", filled(2, 1), std::string(5000, 'x')));
  const std::span part = file.span().subspan(5000);
  Bytes own = file.mapping()->map_privately(part).value();
  const std::byte* address = own.data();
  own.writable()[0] = std::byte{9};
  EXPECT_EQ(own.data(), address);
  EXPECT_EQ(own.span()[1], std::byte{1});
  EXPECT_EQ(part[0], std::byte{1});

  rename_file(folder.write("other", filled(5002, 2)), folder.path("file"));
  EXPECT_FALSE(file.mapping()->map_privately(part));
}

}  // namespace
}  // namespace quantmill
