#include "quantmill/exchange/safetensors.h"

#include <sstream>

#include "exchange/examples.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill {
namespace {

using enum ErrorCode;

std::string written(const std::vector<Safetensors::Entry>& tensors,
                    const std::map<std::string, std::string>& metadata = {}) {
  std::ostringstream output;
  write_safetensors({tensors, metadata}, output);
  return output.str();
}

std::string with_header(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), 8) + header + std::string(data_bytes, 1);
}

/// The member of a header for a tensor of bytes.
std::string member(const std::string& name, int first, int end) {
  return '"' + name + R"(":{"dtype":"U8","shape":[)" + std::to_string(end - first) +
         R"(],"data_offsets":[)" + std::to_string(first) + ',' + std::to_string(end) + "]}";
}

auto file_fails(ErrorCode code, std::string_view text, const std::string& file) {
  return test::throws(code, text, [&] { parse_safetensors(test::bytes_of(file)); });
}

TEST(Safetensors, EveryTypeSurvivesAndIsAligned) {
  std::vector<Safetensors::Entry> tensors{{"empty", Tensor()}, {"é\"", test::two_by_three()}};
  for (const TypeInfo& info : kAllTypes) {
    if (is_quantized(info.type) || info.type == DType::Complex128) continue;
    tensors.push_back({std::string(info.name), Tensor::zeros(info.type, {3, info.block_values})});
  }
  const Safetensors read = parse_safetensors(test::bytes_of(written(tensors, {{"k", "v"}})));
  EXPECT_EQ(read.metadata.at("k"), "v");
  EXPECT_TRUE(std::is_permutation(tensors.begin(), tensors.end(), read.tensors.begin(),
                                  read.tensors.end()));
  for (const auto& [name, tensor] : read.tensors) EXPECT_TRUE(tensor.is_aligned()) << name;
}

TEST(Safetensors, TheWriterRefusesWhatCannotBeReadBack) {
  const Tensor none;
  EXPECT_TRUE(test::throws(kUnknownType, "Q8_0", [] {
    written({{"a", Tensor::zeros(DType::Q8_0, {32})}});
  }));
  EXPECT_TRUE(test::throws(kMalformed, "taken", [&] { written({{"a", none}, {"a", none}}); }));
  EXPECT_TRUE(test::throws(kMalformed, "taken", [&] { written({{"__metadata__", none}}); }));
  EXPECT_TRUE(test::throws(kMalformed, "UTF-8", [&] { written({{"\xFF", none}}); }));
  std::ofstream closed;
  EXPECT_TRUE(test::throws(kIo, "written", [&] { write_safetensors({}, closed); }));
}

TEST(Safetensors, EveryTruncationIsNamed) {
  const std::string file = written({{"a", test::two_by_three()}});
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(file_fails(kTruncated, "", file.substr(0, size))) << size;
  }
}

TEST(Safetensors, EachFaultHasItsError) {
  const std::string a = '{' + member("a", 0, 2);
  EXPECT_TRUE(file_fails(kWrongFormat, "not a safetensors", "PK\3\4 pickles in a zip"));
  EXPECT_TRUE(
      file_fails(kWrongFormat, "git lfs pull", "version https://git-lfs.github.com/spec/v1"));
  EXPECT_TRUE(file_fails(kLimit, "header", std::string(8, '\xFF') + "{}"));
  EXPECT_TRUE(file_fails(kMalformed, "not valid", with_header(a, 2)));
  EXPECT_TRUE(file_fails(kMalformed, "twice", with_header(a + ',' + member("a", 2, 4) + '}', 4)));
  EXPECT_TRUE(
      file_fails(kMalformed, "overlaps", with_header(a + ',' + member("b", 1, 4) + '}', 4)));
  EXPECT_TRUE(file_fails(kMalformed, "gap", with_header(a + ',' + member("b", 3, 4) + '}', 4)));
  EXPECT_TRUE(file_fails(kMalformed, "1 bytes follow", with_header(a + '}', 3)));
  EXPECT_TRUE(file_fails(kMalformed, "string", with_header(R"({"__metadata__":{"k":1}})", 0)));
  EXPECT_TRUE(file_fails(kMalformed, "tensor \"a\"", with_header(R"({"a":3})", 0)));
  const auto tensor = [](const std::string& type, const std::string& shape,
                         const std::string& range) {
    return with_header(R"({"a":{"dtype":")" + type + R"(","shape":)" + shape +
                           R"(,"data_offsets":)" + range + "}}",
                       4);
  };
  EXPECT_TRUE(file_fails(kUnknownType, "Q8_0", tensor("Q8_0", "[1]", "[0,4]")));
  EXPECT_TRUE(file_fails(kSizeMismatch, "8 bytes", tensor("F32", "[2]", "[0,4]")));
  EXPECT_TRUE(file_fails(kBadShape, "overflows", tensor("F32", "[4611686018427387905]", "[0,4]")));
  EXPECT_TRUE(file_fails(kMalformed, "in order", tensor("F32", "[1]", "[4,0]")));
}

class SafetensorsFolder : public testing::Test {
 protected:
  std::string put(std::string_view name, std::string_view text) const {
    return folder_.write(name, test::bytes_of(text));
  }
  std::string put_shard(std::string_view name, const std::string& tensor) const {
    return put(name, written({{tensor, test::two_by_three()}}));
  }
  std::string put_index(const std::map<std::string, std::string>& shard_of) const {
    return put("m.safetensors.index.json", SafetensorsIndex{shard_of}.to_json(0));
  }
  auto fails(ErrorCode code, std::string_view text, std::string_view name = "") const {
    return test::throws(code, text, [&] { open_safetensors(folder_.path(name)); });
  }

  static constexpr const char* kFirst = "m-00001-of-00002.safetensors";
  static constexpr const char* kSecond = "m-00002-of-00002.safetensors";
  test::ScratchFolder folder_;
};

TEST_F(SafetensorsFolder, AnyPartOpensTheWholeSetWithOrWithoutAnIndex) {
  put_shard(kFirst, "a");
  EXPECT_TRUE(fails(kShardSet, "only 1 of", kFirst));
  put("._m.safetensors", "what macOS leaves");
  std::vector paths{folder_.path(""), put_shard(kSecond, "b")};
  for (const auto& path : paths) EXPECT_EQ(open_safetensors(path).tensors.size(), 2U);
  paths.push_back(put_index({{"a", kFirst}, {"b", kSecond}}));
  for (const auto& path : paths) {
    EXPECT_TRUE(is_safetensors(path));
    EXPECT_EQ(open_safetensors(path).tensors.size(), 2U);
    EXPECT_EQ(open_safetensors(path).files.size(), 3U);
  }
}

TEST_F(SafetensorsFolder, OnlyAWholeRunOfNumbersOpens) {
  const auto name_of = [](int number) {
    return "m-0000" + std::to_string(number) + "-of-00003.safetensors";
  };
  // Each bit stands for a shard, from number 0 to number 4.
  for (unsigned present = 1; present < 32; ++present) {
    std::string any;
    for (int number = 0; number < 5; ++number) {
      std::filesystem::remove(folder_.path(name_of(number)));
      if ((present >> number & 1U) == 0) continue;
      any = name_of(number);
      put_shard(any, std::to_string(number));
    }
    for (const std::string& name : {any, std::string()}) {
      if (present != 0b0111 && present != 0b1110 && present != 0b1111) {
        EXPECT_TRUE(fails(kShardSet, present < 16 ? "is missing" : "cannot be one of 3", name));
        continue;
      }
      const Safetensors model = open_safetensors(folder_.path(name));
      EXPECT_EQ(model.tensors.size(), present == 0b1111 ? 4U : 3U);
      EXPECT_EQ(model.warnings.size(), present == 0b0111 ? 1U : 0U);
    }
  }
}

TEST_F(SafetensorsFolder, AnUnfinishedDownloadTellsOfAnEndThatIsMissing) {
  put_shard(kFirst, "a");
  put_shard(kSecond, "b");
  put("m-00000-of-00002.safetensors.part", "");
  EXPECT_TRUE(fails(kShardSet, "number 0 is missing"));
  put_shard("m-00000-of-00002.safetensors", "c");
  EXPECT_EQ(open_safetensors(folder_.path("")).tensors.size(), 3U);
}

TEST_F(SafetensorsFolder, NoWayToNameShardsHidesThatOneIsMissing) {
  for (const auto& [first, second] :
       {std::pair{"v-1-of-2.fp16.safetensors", "v-2-of-2.fp16.safetensors"},
        std::pair{"u_001_of_002.safetensors", "u_002_of_002.safetensors"},
        std::pair{"1-of-2.sft", "2-of-2.sft"}}) {
    const std::string path = put_shard(first, "a");
    EXPECT_TRUE(fails(kShardSet, "number 2 is missing", first));
    put_shard(second, "b");
    EXPECT_EQ(open_safetensors(path).tensors.size(), 2U);
  }
  put("w.safetensors.index.fp16.json",
      SafetensorsIndex{{{"a", "layer0.safetensors"}, {"b", "layer1.safetensors"}}}.to_json(0));
  put("broken.safetensors.index.json", "{");
  const std::string path = put_shard("layer0.safetensors", "a");
  EXPECT_TRUE(fails(kShardSet, "layer1.safetensors is missing", "layer0.safetensors"));
  put_shard("layer1.safetensors", "b");
  EXPECT_EQ(open_safetensors(path).tensors.size(), 2U);
  EXPECT_EQ(open_safetensors_shard(path).tensors.size(), 1U);
}

TEST_F(SafetensorsFolder, ForcePassesSpareBytesAtTheEnd) {
  put_shard(kFirst, "a");
  put(kSecond, written({{"b", test::two_by_three()}}) + "spare");
  EXPECT_TRUE(fails(kMalformed, "5 bytes follow the last tensor; `force`"));
  const Safetensors model = open_safetensors(folder_.path(""), {.force = true});
  EXPECT_EQ(model.tensors.at(1).tensor, test::two_by_three());
  EXPECT_EQ(model.faults.size(), 1U);
}

TEST_F(SafetensorsFolder, ShardsMustAgreeWithTheIndex) {
  put_shard(kFirst, "a");
  put_shard(kSecond, "a");
  EXPECT_TRUE(fails(kShardSet, "two shards"));
  put_index({{"a", kFirst}, {"b", kSecond}});
  EXPECT_TRUE(fails(kShardSet, "\"b\" is not in its shard"));
  put_index({{"a", "absent.safetensors"}});
  EXPECT_TRUE(fails(kShardSet, "absent.safetensors is missing"));
}

TEST_F(SafetensorsFolder, AnIndexNamesOnlyEntriesOfItsFolder) {
  const test::ScratchFolder elsewhere;
  const std::filesystem::path blob =
      elsewhere.write("blob", test::bytes_of(written({{"a", Tensor()}})));
  const std::string relative = std::filesystem::relative(blob, folder_.path("")).string();
  for (const std::string& shard : {blob.string(), relative, std::string(".."), std::string(),
                                   std::string("link\0x", 6), std::string("..\\blob")}) {
    put_index({{"a", shard}});
    EXPECT_TRUE(fails(kMalformed, "not an entry")) << shard;
  }
  if (!test::kHasLinks) GTEST_SKIP() << "no links";
  std::filesystem::create_symlink(relative, folder_.path("link"));
  put_index({{"a", "link"}});
  EXPECT_EQ(open_safetensors(folder_.path("")).tensors.at(0).name, "a");
  EXPECT_TRUE(is_safetensors(blob));
}

TEST_F(SafetensorsFolder, AFolderMustHoldOneModel) {
  EXPECT_TRUE(fails(kWrongFormat, "no safetensors file"));
  put("model_index.json", "{}");
  EXPECT_TRUE(fails(kWrongFormat, "pipeline"));
  put_shard("m.safetensors", "a");
  put("pytorch_model.bin.index.json", "{}");
  EXPECT_EQ(open_safetensors(folder_.path("")).tensors.size(), 1U);
  put_shard("other.safetensors", "a");
  EXPECT_TRUE(fails(kInvalidArgument, "m.safetensors and other.safetensors"));
  put_index({{"a", "other.safetensors"}});
  EXPECT_TRUE(fails(kInvalidArgument, "index.json and m.safetensors"));
}

}  // namespace
}  // namespace quantmill
