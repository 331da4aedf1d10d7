#include "raw_file.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill::test {
namespace {

/// Each kind of value, and a 2×3 matrix of 0 to 5 that ends the file.
RawFile sample_file(std::uint32_t version = 3, bool big_endian = false) {
  RawFile file{version, big_endian};
  file.start(1, 5);
  file.key("number", ValueType::kI16).put(std::int16_t{-300});
  file.key("real", ValueType::kF64).put(0.25);
  file.key("truth", ValueType::kBool).put(std::uint8_t{7});
  file.key("words", ValueType::kArray).array(ValueType::kString, 3);
  file.string("one").string("").string("three");
  file.key("nested", ValueType::kArray).array(ValueType::kArray, 2);
  file.array(ValueType::kU32, 2).put(1U).put(70000U).array(ValueType::kString, 0);
  file.tensor("matrix", {3, 2}, DType::F32).pad();
  for (int i = 0; i < 6; ++i) file.put(static_cast<float>(i));
  return file;
}

testing::AssertionResult refused(const RawFile& file, ErrorCode code, std::string_view text) {
  return throws(code, text, [&] { file.open(); });
}

}  // namespace

TEST(Reader, EveryVersionAndByteOrderGivesTheSameModel) {
  Metadata expected;
  expected.set("number", std::int16_t{-300});
  expected.set("real", 0.25);
  expected.set("truth", true);
  expected.set("words", Value::array({"one", "", "three"}));
  expected.set("nested", Value::array(ValueType::kArray,
                                      std::vector{Value::array(std::vector{1U, 70000U}),
                                                  Value::array(std::vector<std::string>{})}));
  const Tensor matrix = counting_tensor("", {2, 3}).tensor();
  for (const std::uint32_t version : {1, 2, 3}) {
    for (const bool big_endian : {false, true}) {
      const Model model = sample_file(version, big_endian).open();
      const NamedTensor& read = model.at("matrix");
      EXPECT_EQ(model.shards()[0].version, version);
      EXPECT_TRUE(model.metadata() == expected);
      EXPECT_TRUE(read.tensor() == matrix);
      EXPECT_TRUE(read.rows(1, 1) == matrix.rows(1, 1));
      EXPECT_TRUE(read[1] == matrix[1]);
      EXPECT_TRUE(Tensor(DType::F32, {3}, read.read(12, 12)) == matrix[1]);
      EXPECT_TRUE(throws(ErrorCode::kBadShape, "whole F32", [&] { read.read(2, 4); }));
    }
  }
}

TEST(Reader, CopiesNeitherTensorsNorStrings) {
  const std::string content = sample_file().content;
  const Model model = Model::from_bytes({std::as_bytes(std::span(content)), nullptr});
  EXPECT_EQ(static_cast<const void*>(model.tensor("matrix").bytes().data()),
            &content[content.size() - 24]);
  EXPECT_EQ(static_cast<const void*>(model.metadata().at("words").string_at(2).data()),
            &content[content.find("three")]);
}

TEST(Reader, EveryTruncationIsRefusedAsSuch) {
  for (const RawFile& whole : {sample_file(), sample_file(1, true)}) {
    for (RawFile cut = whole; !cut.content.empty();) {
      cut.content.pop_back();
      EXPECT_TRUE(refused(cut, ErrorCode::kTruncated, cut.content.empty() ? "empty" : "cut off"));
    }
  }
  RawFile cut = sample_file();
  cut.content.resize(cut.content.size() - 5);
  EXPECT_TRUE(refused(cut, ErrorCode::kTruncated, "so 5 bytes"));
}

TEST(Reader, SwapsOnlyTheScalesOfBigEndianBlocks) {
  // The offsets of each type's binary16 fields.
  const std::vector<std::pair<DType, std::vector<std::size_t>>> scales = {
      {DType::Q4_0, {0}},      {DType::Q4_1, {0, 2}}, {DType::Q8_0, {0}},    {DType::Q8_1, {0, 2}},
      {DType::Q2_K, {80, 82}}, {DType::Q3_K, {108}},  {DType::Q4_K, {0, 2}}, {DType::Q5_K, {0, 2}},
      {DType::Q6_K, {208}},    {DType::IQ4_NL, {0}},  {DType::IQ3_S, {0}},   {DType::IQ2_S, {0}},
      {DType::TQ1_0, {52}},    {DType::TQ2_0, {64}},  {DType::MXFP4, {}},    {DType::NVFP4, {}},
      {DType::Q1_0, {0}},      {DType::Q2_0, {0}},    {DType::BF16, {0}},    {DType::I8, {}}};
  for (const auto& [type, offsets] : scales) {
    std::string block(block_bytes(type), '\0');
    for (std::size_t i = 0; i < block.size(); ++i) block[i] = static_cast<char>(i);
    RawFile file{3, true};
    file.start(1, 0).tensor("t", {block_values(type), 2}, type).pad().raw(block + block);
    for (const std::size_t at : offsets) std::swap(block[at], block[at + 1]);
    EXPECT_TRUE(file.open().tensor("t") ==
                Tensor(type, {2, block_values(type)}, bytes_of(block + block)))
        << type_name(type);
  }
}

TEST(Reader, RefusesBigEndianBlocksWithoutASettledOrder) {
  for (const DType type : {DType::Q5_0, DType::Q5_1, DType::IQ1_S, DType::IQ1_M, DType::IQ2_XXS,
                           DType::IQ2_XS, DType::IQ3_XXS, DType::IQ4_XS}) {
    RawFile file{3, true};
    file.start(1, 0).tensor("t", {256}, type).pad().zeros(256);
    EXPECT_TRUE(refused(file, ErrorCode::kUnsupported, type_name(type)));
  }
}

TEST(Reader, TakesAnyLegalAlignmentOfAnyIntegerType) {
  for (const std::uint64_t alignment : {1, 2, 8, 24, 4096}) {
    RawFile file;
    file.start(1, 1).key(kAlignmentKey, ValueType::kU64).put(alignment);
    file.tensor("t", {}, DType::I8, alignment).pad(alignment).zeros(alignment).raw("x");
    EXPECT_EQ(*file.open().tensor("t").bytes().data(), std::byte{'x'});
  }
  for (const std::int64_t alignment : {0LL, -32LL, 3LL, 12LL, 1LL << 32}) {
    EXPECT_TRUE(refused(RawFile().start(0, 1).key(kAlignmentKey, ValueType::kI64).put(alignment),
                        ErrorCode::kMalformed, kAlignmentKey));
  }
}

TEST(Reader, EmptyTensorsOverlapNothing) {
  RawFile file;
  file.start(3, 0).tensor("a", {0, 5}, DType::Q4_0).tensor("b", {1}, DType::I8);
  file.tensor("c", {4, 0}, DType::F32, 32).pad().raw("x");
  EXPECT_EQ(file.open().tensor("c").shape(), Shape({0, 4}));
}

TEST(Reader, RefusesWhatIsPastALimit) {
  const auto keyed = [](ValueType type) { return RawFile().start(0, 1).key("k", type); };
  EXPECT_TRUE(refused(RawFile().start(0, 65537), ErrorCode::kLimit, "keys is 65537"));
  EXPECT_TRUE(refused(RawFile().start((1 << 20) + 1, 0), ErrorCode::kLimit, "tensors is 1048577"));
  EXPECT_TRUE(refused(RawFile().start(0, 1).length(65536), ErrorCode::kLimit, "key is 65536"));
  EXPECT_TRUE(
      refused(RawFile().start(1, 0).length(4097).zeros(32), ErrorCode::kLimit, "name is 4097"));
  EXPECT_TRUE(
      refused(keyed(ValueType::kString).length((256 << 20) + 1), ErrorCode::kLimit, "string"));
  EXPECT_TRUE(refused(keyed(ValueType::kArray).array(ValueType::kU8, (1 << 26) + 1),
                      ErrorCode::kLimit, "array"));
  EXPECT_TRUE(
      refused(RawFile().start(1, 0).tensor("t", std::vector<std::uint64_t>(9, 1), DType::I8),
              ErrorCode::kLimit, "dimensions is 9"));
  RawFile tower = keyed(ValueType::kArray);
  for (int depth = 0; depth < 16; ++depth) tower.array(ValueType::kArray, 1);
  EXPECT_TRUE(refused(tower.array(ValueType::kU8, 0), ErrorCode::kLimit, "depth"));
}

TEST(Reader, OpensWhatIsAtALimit) {
  RawFile file;
  file.start(1, 65536).key(std::string(65535, 'k'), ValueType::kArray);
  for (int depth = 1; depth < 16; ++depth) file.array(ValueType::kArray, 1);
  file.array(ValueType::kU8, 0);
  for (int i = 1; i < 65536; ++i) file.key(std::to_string(i), ValueType::kI32).put(i);
  const std::string name(4096, 'n');
  const Model model =
      file.tensor(name, std::vector<std::uint64_t>(8, 1), DType::I8).pad().raw("x").open();
  EXPECT_EQ(model.metadata().get<int>("65535"), 65535);
  EXPECT_EQ(model.tensor(name).shape().rank(), 8);
}

TEST(Reader, RefusesAHeaderOfMoreThanOneGibibyte) {
  // Two arrays of 512 MiB each, which are holes in the file.
  const auto array = [](const char* key) {
    return RawFile().key(key, ValueType::kArray).array(ValueType::kU64, 1 << 26).content;
  };
  const ScratchFolder folder;
  const std::string path =
      folder.write("m.gguf", bytes_of(RawFile().start(0, 2).content + array("a")));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) + (512 << 20));
  std::ofstream(path, std::ios::app | std::ios::binary) << array("b");
  std::filesystem::resize_file(path, 2ULL << 30);
  EXPECT_TRUE(throws(ErrorCode::kLimit, "size of the header", [&] { Model::open(path); }));
}

TEST(Reader, RefusesBrokenTables) {
  const auto one = [](const std::vector<std::uint64_t>& dims, DType type, std::uint64_t offset) {
    return RawFile().start(1, 0).tensor("t", dims, type, offset).pad().zeros(128);
  };
  EXPECT_TRUE(refused(one({1}, DType::F32, 4), ErrorCode::kMalformed, "alignment"));
  EXPECT_TRUE(refused(one({8}, DType::F32, -32ULL), ErrorCode::kMalformed, "beyond the end"));
  EXPECT_TRUE(refused(one({1ULL << 62}, DType::F32, 0), ErrorCode::kBadShape, "overflows"));
  EXPECT_TRUE(refused(one({16, 2}, DType::Q4_0, 0), ErrorCode::kBadShape, "block of 32"));
  EXPECT_TRUE(
      refused(RawFile().start(0, 1).key("k", ValueType{13}), ErrorCode::kMalformed, "type 13"));
  EXPECT_TRUE(refused(RawFile{0}.start(0, 0), ErrorCode::kUnsupported, "version 0"));
  EXPECT_TRUE(refused(RawFile{4, true}.start(0, 0), ErrorCode::kUnsupported, "version 4 "));
  for (const auto& [id, words] : {std::pair(5, "retired Q4_3"),
                                  {36, "bitnet.cpp's I2_S"},
                                  {142, "PQ2_0 of PrismML"},
                                  {399, "Q8_K_R8"},
                                  {1024, "unknown"}}) {
    EXPECT_TRUE(refused(one({256}, DType{id}, 0), ErrorCode::kUnknownType, words));
  }
  EXPECT_TRUE(refused(
      RawFile().start(2, 0).tensor("a", {256}, DType::MXFP4).tensor("b", {1}, DType::I8, 64),
      ErrorCode::kMalformed, "TL2"));
  EXPECT_TRUE(refused(one({1024}, DType::Q2_0, 0), ErrorCode::kTruncated, "PrismML"));
}

TEST(Reader, SaysWhatOtherFilesAre) {
  using namespace std::string_view_literals;
  for (const auto& [start, words] :
       {std::pair("\xef\xbb\xbf\r\n <html>"sv, "web page"),
        {"version https://git-lfs.github.com/spec/v1\r\n", "Git LFS"},
        {"{\"error\": \"denied\"}", "JSON text that begins \"{\"error"},
        {"Entry not found", "Entry not found"},
        {"\x80\2\0\0\0\0\0\0{\"a\""sv, "safetensors"},
        {"\x80\2\x8a\x0a", "PyTorch"},
        {"lmgg\1", "before GGUF"},
        {"\x1f\x8b\x08", "gzip"},
        {"\0\0\0\0\0\0"sv, "zeros"},
        {"\1\2\3\4\5", R"(begins with "\x01\x02\x03\x04")"}}) {
    EXPECT_TRUE(refused(RawFile().raw(start), ErrorCode::kWrongFormat, words));
  }
}

TEST(Reader, KnowsRawPiecesByTheirNames) {
  const ScratchFolder folder;
  for (const char* name : {"m.gguf.part2of2", "m.GGUF-split-b", "m.gguf.002", "m.gguf.ab"}) {
    const std::string path = folder.write(name, bytes_of("\1\2\3\4"));
    EXPECT_TRUE(throws(ErrorCode::kWrongFormat, "join the pieces", [&] { Model::open(path); }));
  }
  const std::string download = folder.write("m.gguf.part", bytes_of("GGUF"));
  EXPECT_TRUE(
      throws(ErrorCode::kTruncated, ".part: the file is cut", [&] { Model::open(download); }));
  EXPECT_EQ(
      Model::open(folder.write("whole.gguf.1", bytes_of(sample_file().content))).tensors().size(),
      1);
}

}  // namespace quantmill::test
