#include <fcntl.h>
#include <unistd.h>

#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/pages.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill::test {
namespace {

Bytes shard_bytes(std::size_t index, const char* tensor, std::size_t count = 3,
                  std::size_t total = 3) {
  Metadata model;
  model.set("general.architecture", "llama");
  return gguf_bytes(shard_metadata(model, index, count, total), {counting_tensor(tensor, {2, 4})});
}

class ShardSet : public testing::Test {
 protected:
  std::string write(std::size_t index, const Bytes& bytes) {
    return folder_.write(ShardName{"m", index, 3}.path().string(), bytes);
  }

  testing::AssertionResult refused(std::string_view text) {
    return throws(ErrorCode::kShardSet, text, [&] { Model::open(paths_[0]); });
  }

  ScratchFolder folder_;
  std::vector<Bytes> shards_{shard_bytes(0, "blk.1.a"), shard_bytes(1, "blk.10.a"),
                             shard_bytes(2, "blk.1.b")};
  std::vector<std::string> paths_{write(0, shards_[0]), write(1, shards_[1]), write(2, shards_[2])};
};

#ifdef __linux__
/// How many of the tensor's pages this process has mapped in.
std::size_t resident_pages(const Bytes& bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  std::vector<std::uint64_t> entries(bytes.size() / page);
  const int map = ::open("/proc/self/pagemap", O_RDONLY);
  const auto at = static_cast<off_t>(reinterpret_cast<std::uintptr_t>(bytes.data()) / page * 8);
  EXPECT_EQ(::pread(map, entries.data(), entries.size() * 8, at), std::ssize(entries) * 8);
  ::close(map);
  return std::ranges::count_if(entries, [](std::uint64_t entry) { return entry >> 63 != 0; });
}
#endif

TEST_F(ShardSet, OpensFromAnyShard) {
  for (const std::string& path : paths_) {
    const Model model = Model::open(path);
    EXPECT_TRUE(model.metadata().contains("general.architecture"));
    EXPECT_EQ(model.mappings().size(), 3);
    EXPECT_EQ(model.tensors()[2].name(), "blk.1.b");
    EXPECT_EQ(model.shards()[model.at("blk.10.a").shard()].name, paths_[1]);
    EXPECT_EQ(model.layer(1).size(), 2);
  }
}

TEST_F(ShardSet, OpensThroughALink) {
  if (!kHasLinks) GTEST_SKIP() << "no links";
  std::filesystem::create_symlink(paths_[1], folder_.path("current.gguf"));
  EXPECT_EQ(Model::open(folder_.path("current.gguf")).tensors().size(), 3);
}

TEST_F(ShardSet, OpensFromMemory) {
  EXPECT_EQ(Model::from_shards(shards_).tensors().size(), 3);
  EXPECT_EQ(Model::open_shard(paths_[1]).tensors().size(), 1);
}

TEST_F(ShardSet, APartIsNeverTakenForTheWhole) {
  EXPECT_TRUE(
      throws(ErrorCode::kShardSet, "only shard 1 of 3", [&] { Model::from_bytes(shards_[0]); }));
  EXPECT_TRUE(
      throws(ErrorCode::kShardSet, "only shard 1 of 3", [&] { Model::open_at(paths_[0], 0); }));
  EXPECT_TRUE(throws(ErrorCode::kShardSet, "expected shard 1 of 2", [&] {
    Model::from_shards({shards_.data(), 2});
  }));
  const std::string renamed = folder_.write("renamed.gguf", shards_[0]);
  EXPECT_TRUE(throws(ErrorCode::kShardSet, "-00001-of-00003.gguf", [&] { Model::open(renamed); }));
  std::filesystem::remove(paths_[2]);
  EXPECT_TRUE(refused("missing: " + paths_[2]));
}

TEST_F(ShardSet, RefusesStrangers) {
  write(1, shards_[2]);
  EXPECT_TRUE(refused("expected shard 2 of 3"));
  write(1, shard_bytes(1, "x", 4));
  EXPECT_TRUE(refused("it is 2 of 4"));
  write(1, shard_bytes(1, "x", 3, 9));
  EXPECT_TRUE(refused("another model, of 9 tensors"));
  write(1, shard_bytes(1, "blk.1.a"));
  EXPECT_TRUE(refused("already in " + paths_[0]));
  Metadata keys = shard_metadata({}, 1, 3, 3);
  write(1, gguf_bytes(keys));
  EXPECT_TRUE(refused("expected 3 tensors"));
  keys.set("general.architecture", "gpt2");
  write(1, gguf_bytes(keys, {counting_tensor("x", {1})}));
  EXPECT_TRUE(refused("\"gpt2\", not \"llama\""));
}

TEST(ShardName, ParsesOnlyTheExactForm) {
  ShardName name = ShardName::parse("a/b-00002-of-00010.GGUF").value_or(ShardName{});
  EXPECT_EQ(name.index, 1);
  name.index = 9;
  EXPECT_EQ(name.path(), "a/b-00010-of-00010.GGUF");
  for (const char* other :
       {"b.gguf", "b-00000-of-00002.gguf", "b-00003-of-00002.gguf", "b-0001x-of-00002.gguf",
        "b-00001_of_00002.gguf", "b-00001-of-00002.ggml"}) {
    EXPECT_FALSE(ShardName::parse(other)) << other;
  }
}

TEST(Model, AFileMergedByLlamaCppIsASingleOne) {
  Metadata keys = shard_metadata({}, 0, 2, 7);
  keys.set(kSplitCountKey, std::uint16_t{0});
  EXPECT_EQ(Model::from_bytes(gguf_bytes(keys)).shards().size(), 1);
}

TEST(Model, OpensAtAnOffsetAndItsTensorsOutliveIt) {
  const ScratchFolder folder;
  const NamedTensor source = counting_tensor("t", {2, 8});
  const Bytes bytes = gguf_bytes({}, {source});
  const std::string path = folder.write("package", bytes, "odd");
  const Tensor tensor = Model::open_at(path, 3).tensor("t");
  EXPECT_TRUE(tensor == source.tensor());
  EXPECT_TRUE(throws(ErrorCode::kTruncated, "at byte 3",
                     [&] { Model::open_at(path, 3, bytes.size() - 1); }));
  EXPECT_TRUE(throws(ErrorCode::kOutOfRange, "has only", [&] { Model::open_at(path, 3, -1ULL); }));
  EXPECT_TRUE(throws(ErrorCode::kIo, "No such file", [&] { Model::open(folder.path("none")); }));
}

TEST(Model, IsMadeOfPartsAndFindsEachByName) {
  std::vector<NamedTensor> tensors;
  tensors.reserve(1001);
  for (int i = 0; i < 1000; ++i) tensors.emplace_back(std::to_string(i), Tensor());
  const Model model({}, tensors);
  for (const NamedTensor& tensor : model.tensors()) EXPECT_EQ(model.find(tensor.name()), &tensor);
  EXPECT_TRUE(throws(ErrorCode::kNotFound, "\"1000\"", [&] { model.at("1000"); }));
  EXPECT_EQ(Model({}, {}).find(""), nullptr);
  tensors.emplace_back("500", Tensor());
  EXPECT_TRUE(throws(ErrorCode::kMalformed, "\"500\" appears twice", [&] { Model({}, tensors); }));
}

#ifdef __linux__
TEST(Pages, AreTouchedOnlyOnRequest) {
  constexpr std::size_t kSize = 4 << 20;
  const ScratchFolder folder;
  const std::vector<TensorSpec> specs{{"t", DType::I8, {2 * kSize}}};
  FileLayout layout = lay_out({}, specs);
  const std::string path = folder.write("m.gguf", Bytes(std::move(layout.header)));
  std::filesystem::resize_file(path, layout.file_bytes);
  // The system also maps the pages around the header.
  const Bytes bytes = Model::open(path).at("t").stored().slice(kSize, kSize);
  prefetch_pages(bytes);
  EXPECT_EQ(resident_pages(bytes), 0);
  populate_pages(bytes);
  EXPECT_EQ(resident_pages(bytes), kSize / ::sysconf(_SC_PAGESIZE));
  lock_pages(bytes.slice(1, 1));
  unlock_pages(bytes);
  release_pages(bytes);
  EXPECT_EQ(resident_pages(bytes), 0);
  const Bytes middle = bytes.slice(kSize / 2 + 5000, 1);
  populate_pages(middle);
  release_pages_around(middle);
  EXPECT_EQ(resident_pages(bytes), 0);
  std::filesystem::resize_file(path, kSize);
  EXPECT_TRUE(
      throws(ErrorCode::kIo, "m.gguf: the file has shrunk", [&] { populate_pages(bytes); }));
}
#endif

TEST(Pages, HintsChangeNothingThatIsRead) {
  const ScratchFolder folder;
  const NamedTensor tensor = counting_tensor("t", {1 << 14});
  const Model model = Model::open(folder.write("m.gguf", gguf_bytes({}, {tensor})));
  const Bytes bytes = model.at("t").stored();
  for (void (*hint)(const Bytes&) : std::initializer_list<void (*)(const Bytes&)>{
           prefetch_pages, populate_pages, release_pages_around, lock_pages, unlock_pages,
           release_pages}) {
    hint(bytes.slice(4, 20000));
    EXPECT_TRUE(model.at("t").tensor() == tensor.tensor());
  }
}

TEST(Pages, HintsLeaveTheHeapAlone) {
  const NamedTensor tensor = counting_tensor("t", {1 << 14});
  release_pages(tensor.stored());
  EXPECT_TRUE(tensor.tensor() == counting_tensor("t", {1 << 14}).tensor());
}

}  // namespace
}  // namespace quantmill::test
