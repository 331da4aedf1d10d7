#include <cmath>
#include <thread>

#include "quantmill/quant/codec.h"
#include "quantmill/quantmill.h"
#include "statuses.h"
#include "support/files.h"

namespace quantmill::test {
namespace {

static_assert(QM_INVALID_ARGUMENT == static_cast<int>(ErrorCode::kInvalidArgument) &&
              QM_VALUE_TOO_LARGE == static_cast<int>(ErrorCode::kValueTooLarge));
static_assert(QM_VALUE_F64 == static_cast<int>(ValueType::kF64));
static_assert(QM_EFFORT_BEST == static_cast<int>(Effort::kBest));

constexpr auto kQ4K = static_cast<std::int32_t>(DType::Q4_K);

std::string_view view_of(qm_string text) { return {text.data, text.size}; }

Bytes small_model() {
  Metadata metadata;
  metadata.set("count", std::int8_t{-3});
  metadata.set("flag", true);
  metadata.set("nested", Value::array(ValueType::kArray,
                                      std::vector{Value::array(std::vector<std::string>{"a", "bc"}),
                                                  Value::array(std::vector<std::uint16_t>{4, 5})}));
  return gguf_bytes(metadata,
                    {counting_tensor("norm", {4}), counting_tensor("blk.2.stack", {2, 3, 4})});
}

class CInterface : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(qm_model_open(path_.c_str(), &model_), QM_OK); }
  void TearDown() override { qm_model_free(model_); }

  ScratchFolder folder_;
  Bytes bytes_ = small_model();
  std::string path_ = folder_.write("m.gguf", bytes_);
  qm_model* model_ = nullptr;
};

TEST_F(CInterface, OpensBuffersAndOffsets) {
  qm_model* other = nullptr;
  const qm_buffer buffer{bytes_.data(), bytes_.size()};
  ASSERT_EQ(qm_model_open_buffers(&buffer, 1, &other), QM_OK);
  EXPECT_EQ(qm_model_tensor_count(other), 2);
  qm_model_free(other);
  const std::string package = folder_.write("package", bytes_, "12345");
  ASSERT_EQ(qm_model_open_at(package.c_str(), 5, 0, &other), QM_OK);
  EXPECT_EQ(qm_model_key_count(other), 3);
  qm_model_free(other);
  EXPECT_TRUE(fails(qm_model_open_shard(package.c_str(), &other), QM_WRONG_FORMAT, package));
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(qm_model_shard_name(model_, 0), path_);
  EXPECT_EQ(qm_model_shard_name(model_, 1), nullptr);
  const char* lines = nullptr;
  ASSERT_EQ(qm_model_llama_cpp_objections(model_, &lines), QM_OK);
  EXPECT_TRUE(std::string_view(lines).starts_with("llama.cpp refuses nested arrays: nested\n"));
}

TEST_F(CInterface, ReadsScalars) {
  qm_string key{};
  const qm_value* value = nullptr;
  std::int32_t type = 0;
  std::int64_t number = 0;
  std::uint64_t natural = 0;
  double real = 0;
  bool truth = false;
  ASSERT_EQ(qm_model_entry(model_, 0, &key, &value), QM_OK);
  EXPECT_EQ(view_of(key), "count");
  EXPECT_TRUE(qm_value_get_type(value, &type) == QM_OK && type == QM_VALUE_I8);
  EXPECT_TRUE(qm_value_get_int(value, &number) == QM_OK && number == -3);
  EXPECT_TRUE(qm_value_get_float(value, &real) == QM_OK && real == -3);
  EXPECT_TRUE(qm_value_get_bool(qm_model_value(model_, "flag"), &truth) == QM_OK && truth);
  EXPECT_TRUE(fails(qm_value_get_uint(value, &natural), QM_VALUE_TOO_LARGE, "-3"));
  EXPECT_TRUE(fails(qm_value_get_string(value, &key), QM_TYPE_MISMATCH, "i8"));
  EXPECT_TRUE(
      fails(qm_value_get_int(qm_model_value(model_, "none"), &number), QM_NOT_FOUND, "key"));
  EXPECT_TRUE(fails(qm_model_entry(model_, 3, &key, &value), QM_OUT_OF_RANGE, "3 keys"));
}

TEST_F(CInterface, TheErrorOfAMissingKeyNamesIt) {
  std::size_t count = 0;
  std::int32_t type = 0;
  const qm_value* value = qm_model_value(model_, "llama.block_count");
  ASSERT_NE(qm_model_value(model_, "count"), nullptr);
  EXPECT_TRUE(fails(qm_value_get_type(value, &type), QM_NOT_FOUND, "\"llama.block_count\""));
  EXPECT_TRUE(fails(qm_value_get_array(qm_model_value(model_, "a\x1b"), &type, &count),
                    QM_NOT_FOUND, "\"a\\x1b\""));
  std::string long_key;
  for (int i = 0; i < 40000; ++i) long_key += "é";
  EXPECT_TRUE(fails(qm_value_get_type(qm_model_value(model_, long_key.c_str()), &type),
                    QM_NOT_FOUND, "é...\""));
  EXPECT_TRUE(fails(qm_model_require(model_, long_key.c_str(), &value), QM_NOT_FOUND, "é..."));
  EXPECT_TRUE(fails(qm_model_require(model_, "none", &value), QM_NOT_FOUND, "\"none\""));
  EXPECT_EQ(qm_model_require(model_, "count", &value), QM_OK);
  EXPECT_EQ(value, qm_model_value(model_, "count"));
}

TEST_F(CInterface, ReadsArraysThatOutliveTheModel) {
  qm_value* words = nullptr;
  qm_value* numbers = nullptr;
  ASSERT_EQ(qm_array_item(qm_model_value(model_, "nested"), 0, &words), QM_OK);
  ASSERT_EQ(qm_array_item(qm_model_value(model_, "nested"), 1, &numbers), QM_OK);
  qm_model_free(std::exchange(model_, nullptr));

  std::int32_t type = 0;
  std::size_t count = 0;
  qm_string text{};
  std::array<std::int64_t, 2> ints{};
  std::array<float, 2> floats{};
  EXPECT_TRUE(qm_value_get_array(words, &type, &count) == QM_OK && type == QM_VALUE_STRING &&
              count == 2);
  EXPECT_TRUE(qm_array_string(words, 1, &text) == QM_OK && view_of(text) == "bc");
  EXPECT_TRUE(qm_array_ints(numbers, ints.data(), 2) == QM_OK && ints[1] == 5);
  EXPECT_TRUE(qm_array_floats(numbers, floats.data(), 2) == QM_OK && floats[0] == 4);
  EXPECT_TRUE(fails(qm_array_ints(numbers, ints.data(), 1), QM_SIZE_MISMATCH, "2 items"));
  qm_value_free(words);
  qm_value_free(numbers);
}

TEST_F(CInterface, ViewsShareTheMappingAndOutliveTheModel) {
  std::size_t index = 0;
  std::size_t count = 0;
  qm_tensor* stack = nullptr;
  EXPECT_TRUE(fails(qm_model_tensor(model_, "none", &stack), QM_NOT_FOUND, "\"none\""));
  ASSERT_EQ(qm_model_layer(model_, 2, &index, 1, &count), QM_OK);
  EXPECT_EQ(count, 1);
  ASSERT_EQ(qm_model_tensor_at(model_, index, &stack), QM_OK);
  qm_model_free(std::exchange(model_, nullptr));
  EXPECT_STREQ(qm_tensor_name(stack).data, "blk.2.stack");
  EXPECT_EQ(Shape({qm_tensor_dims(stack), qm_tensor_rank(stack)}), Shape({2, 3, 4}));
  EXPECT_EQ(qm_tensor_offset(stack) + qm_tensor_byte_size(stack), bytes_.size());

  qm_tensor* expert = nullptr;
  qm_tensor* rows = nullptr;
  const void* whole = nullptr;
  const void* part = nullptr;
  ASSERT_EQ(qm_tensor_item(stack, 1, &expert), QM_OK);
  ASSERT_EQ(qm_tensor_rows(expert, 1, 2, &rows), QM_OK);
  ASSERT_EQ(qm_tensor_data(stack, &whole) | qm_tensor_data(rows, &part), QM_OK);
  EXPECT_EQ(part, static_cast<const float*>(whole) + 16);
  qm_tensor_free(stack);
  qm_tensor_free(expert);

  for (const int hint : {QM_PREFETCH, QM_POPULATE, QM_LOCK, QM_UNLOCK, QM_RELEASE}) {
    EXPECT_EQ(qm_tensor_hint(rows, hint), QM_OK);
  }
  std::array<float, 4> values{};
  EXPECT_EQ(qm_tensor_decode_rows(rows, 1, 1, values.data()), QM_OK);
  EXPECT_EQ(values, (std::array<float, 4>{20, 21, 22, 23}));
  EXPECT_TRUE(fails(qm_tensor_decode_rows(rows, 2, 1, values.data()), QM_OUT_OF_RANGE, "row 2"));
  EXPECT_TRUE(fails(qm_tensor_hint(rows, 9), QM_INVALID_ARGUMENT, "hint 9"));
  qm_tensor_free(rows);
}

TEST_F(CInterface, NullIsAnErrorAndMessagesBelongToTheirThread) {
  qm_model* other = nullptr;
  qm_tensor* tensor = nullptr;
  EXPECT_TRUE(fails(qm_model_open(nullptr, &other), QM_INVALID_ARGUMENT, "path is NULL"));
  EXPECT_TRUE(fails(qm_model_open(path_.c_str(), nullptr), QM_INVALID_ARGUMENT, "result"));
  EXPECT_TRUE(fails(qm_model_tensor(nullptr, "norm", &tensor), QM_INVALID_ARGUMENT, "model"));
  EXPECT_EQ(qm_tensor_rank(nullptr) + qm_model_tensor_count(nullptr), 0);
  std::thread([] { EXPECT_STREQ(qm_last_error(), ""); }).join();
}

TEST(CKernels, KnowEveryType) {
  for (const TypeInfo& info : kGgufTypes) {
    const std::int32_t id = qm_type_from_name(std::string(info.name).c_str());
    EXPECT_EQ(qm_type_name(id), info.name);
    EXPECT_EQ(qm_type_block_values(id), info.block_values);
    EXPECT_EQ(qm_type_block_bytes(id), info.block_bytes);
  }
  for (const std::int32_t id : {-1, 4, 44, 1024}) EXPECT_EQ(qm_type_name(id), nullptr);
  EXPECT_EQ(qm_type_from_name("F8_E4M3"), 43);
  EXPECT_EQ(qm_type_from_name("U8"), -1);
}

TEST(CKernels, GiveTheBytesOfTheCppCalls) {
  std::vector<float> values(512);
  std::vector<float> importance(256);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i));
  for (std::size_t i = 0; i < importance.size(); ++i) importance[i] = static_cast<float>(1 + i % 7);
  std::vector<std::byte> blocks(288);
  std::vector<std::byte> expected(288);

  ASSERT_EQ(qm_encode(kQ4K, values.data(), blocks.data(), 2, 256, importance.data()), QM_OK);
  encode(DType::Q4_K, values, 256, expected, {.importance = importance});
  EXPECT_EQ(blocks, expected);
  ASSERT_EQ(
      qm_encode_with_effort(kQ4K, values.data(), blocks.data(), 2, 256, nullptr, QM_EFFORT_FAST),
      QM_OK);
  encode(DType::Q4_K, values, 256, expected, {.effort = Effort::kFast});
  EXPECT_EQ(blocks, expected);

  std::vector<float> decoded(512);
  ASSERT_EQ(qm_decode(kQ4K, blocks.data(), decoded.data(), 512), QM_OK);
  decode(DType::Q4_K, blocks, values);
  EXPECT_EQ(decoded, values);
  EXPECT_EQ(qm_check_finite(kQ4K, blocks.data(), 512), QM_OK);
  blocks[145] = std::byte{0x7C};
  EXPECT_EQ(qm_check_finite(kQ4K, blocks.data(), 512), QM_NOT_FINITE);
}

TEST(CKernels, RefuseBadArguments) {
  std::vector<float> values(256, NAN);
  std::vector<std::byte> blocks(144);
  EXPECT_TRUE(fails(qm_decode(4, blocks.data(), values.data(), 256), QM_UNKNOWN_TYPE, "4"));
  EXPECT_TRUE(fails(qm_decode(kQ4K, blocks.data(), values.data(), 255), QM_BAD_SHAPE, "256"));
  EXPECT_TRUE(
      fails(qm_decode(kQ4K, blocks.data(), values.data(), -256), QM_INVALID_ARGUMENT, "-256"));
  EXPECT_TRUE(fails(qm_decode(kQ4K, nullptr, values.data(), 256), QM_INVALID_ARGUMENT, "NULL"));
  EXPECT_EQ(qm_decode(kQ4K, nullptr, nullptr, 0), QM_OK);
  EXPECT_EQ(qm_encode(kQ4K, values.data(), blocks.data(), 1, 256, nullptr), QM_NOT_FINITE);
  EXPECT_EQ(qm_encode(kQ4K, values.data(), blocks.data(), 2, 128, nullptr), QM_BAD_SHAPE);
  EXPECT_EQ(qm_encode(kQ4K, values.data(), blocks.data(), INT64_MAX, 256, nullptr),
            QM_INVALID_ARGUMENT);
  EXPECT_TRUE(fails(qm_select_isa("none"), QM_UNSUPPORTED, "none"));
  const char* name = nullptr;
  ASSERT_EQ(qm_active_isa(&name), QM_OK);
  EXPECT_EQ(qm_select_isa(name), QM_OK);
}

}  // namespace
}  // namespace quantmill::test
