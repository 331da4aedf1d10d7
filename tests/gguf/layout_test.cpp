#include "quantmill/gguf/compatibility.h"
#include "quantmill/gguf/shards.h"
#include "raw_file.h"
#include "support/errors.h"

namespace quantmill::test {

TEST(Layout, WritesTheFormatByteForByte) {
  Metadata metadata;
  metadata.set(kAlignmentKey, 64U);
  metadata.set("words", Value::array(std::vector<std::string>{"a"}));
  const std::vector<TensorSpec> specs{{"a", DType::Q8_0, {3, 32}}, {"b", DType::F16, {}}};
  RawFile expected;
  expected.start(2, 2).key(kAlignmentKey, ValueType::kU32).put(64U);
  expected.key("words", ValueType::kArray).array(ValueType::kString, 1).string("a");
  expected.tensor("a", {32, 3}, DType::Q8_0, 0).tensor("b", {}, DType::F16, 128);

  const FileLayout layout = lay_out(metadata, specs);
  EXPECT_TRUE(std::ranges::equal(layout.header, bytes_of(expected.content).span()));
  const std::uint64_t data = expected.pad(64).content.size();
  EXPECT_EQ(layout.offsets, (std::vector{data, data + 128}));
  EXPECT_EQ(layout.file_bytes, data + 192);
  EXPECT_EQ(lay_out({}, {}).file_bytes, 32);
}

TEST(Layout, RefusesWhatCouldNotBeReadBack) {
  const auto refused = [](const std::vector<TensorSpec>& specs, ErrorCode code, const char* text) {
    return throws(code, text, [&] { lay_out({}, specs); });
  };
  EXPECT_TRUE(
      refused({{"t", DType::U8, {1}}}, ErrorCode::kUnknownType, "\"t\": GGUF has no type U8"));
  EXPECT_TRUE(refused({{"t", DType::Q4_0, {31}}}, ErrorCode::kBadShape, "\"t\""));
  EXPECT_TRUE(
      refused({{"t", DType::I8, {}}, {"t", DType::I8, {}}}, ErrorCode::kMalformed, "twice"));
  EXPECT_TRUE(refused({{std::string(4097, 't'), DType::I8, {}}}, ErrorCode::kLimit, "name"));
  EXPECT_TRUE(refused({{"t", DType::I8, {1ULL << 62}}}, ErrorCode::kLimit, "size of the file"));
}

TEST(Layout, LaterShardsKeepOnlyTheAlignment) {
  Metadata model = shard_metadata({}, 0, 9, 9);
  model.set("general.name", "m");
  model.set(kAlignmentKey, 64U);
  const std::vector<Metadata::Entry> expected{{"general.alignment", 64U},
                                              {"split.no", std::uint16_t{1}},
                                              {"split.tensors.count", 5},
                                              {"split.count", std::uint16_t{2}}};
  EXPECT_TRUE(std::ranges::equal(shard_metadata(model, 1, 2, 5), expected));
  EXPECT_EQ(shard_metadata(model, 0, 2, 5).begin()->key, "general.name");
  EXPECT_TRUE(throws(ErrorCode::kLimit, "shards", [&] { shard_metadata(model, 0, 65536, 5); }));
}

TEST(Compatibility, NamesEachKindOfCauseOnce) {
  Metadata metadata;
  metadata.set("general.architecture", "llama");
  metadata.set("llama.block_count", 2U);
  std::vector<TensorSpec> specs{{std::string(63, 'n'), DType::Q4_0, {1, 1, 1, 32}}};
  EXPECT_TRUE(llama_cpp_objections(metadata, specs).empty());

  metadata.set("llama.block_count", std::uint64_t{2});
  metadata.set(kAlignmentKey, 24U);
  specs = {{"a\n", DType::F32, {1, 1, 1, 1, 1}}, {"b", DType::F32, {1, 1, 1, 1, 1}}};
  EXPECT_EQ(llama_cpp_objections(metadata, specs),
            (std::vector<std::string>{
                "llama.cpp refuses a known key with another type: llama.block_count (u64, not u32)",
                "llama.cpp refuses an alignment that is not a power of two: 24",
                "llama.cpp refuses tensors of more than 4 dimensions: a\\n and 1 more"}));
}

TEST(Compatibility, SaysWhenOnlyOlderBuildsRefuse) {
  Metadata metadata;
  metadata.set("general.architecture", "llama");
  metadata.set("llama.expert_used_count", Value::array(std::vector<std::uint32_t>{2, 4}));
  const std::vector<TensorSpec> specs{
      {"a", DType::Q2_0, {64}}, {"b", DType::F8_E4M3, {64}}, {"c", DType::F32, {0, 4}}};
  const std::string who = "older builds of llama.cpp, such as b9222, refuse ";
  EXPECT_EQ(llama_cpp_objections(metadata, specs),
            (std::vector<std::string>{
                who + "a known key with another type: llama.expert_used_count (u32[], not u32)",
                who + "type Q2_0: a", who + "type F8_E4M3: b", who + "tensors without rows: c"}));
}

}  // namespace quantmill::test
