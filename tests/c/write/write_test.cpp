#include "quantmill/write.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "c/statuses.h"
#include "support/files.h"

namespace quantmill::test {
namespace {

static_assert(QM_REFUSED == static_cast<int>(ErrorCode::kRefused) &&
              QM_INTERRUPTED == static_cast<int>(ErrorCode::kInterrupted));

class CWriting : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(qm_builder_new(nullptr, &builder_), QM_OK); }
  void TearDown() override {
    qm_plan_free(plan_);
    qm_model_free(model_);
    qm_builder_free(builder_);
  }

  /// Sets model_.
  void build() {
    qm_model_free(std::exchange(model_, nullptr));
    ASSERT_EQ(qm_builder_model(builder_, &model_), QM_OK);
  }

  /// A model of many pieces, so that a run reports between its first and its last.
  void build_layers() {
    constexpr std::array<std::uint64_t, 2> kDims{64, 256};
    values_.resize(kDims[0] * kDims[1]);
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i] = std::sin(static_cast<float>(i));
    ASSERT_EQ(qm_builder_set_string(builder_, "general.architecture", "test"), QM_OK);
    for (int i = 0; i < 16; ++i) {
      const std::string name = "blk." + std::to_string(i) + ".ffn_up.weight";
      ASSERT_EQ(qm_builder_set_tensor(builder_, name.c_str(), 0, kDims.data(), 2, values_.data(),
                                      values_.size() * sizeof(float)),
                QM_OK);
    }
    build();
  }

  /// These set plan_.
  int plan_write(const std::string& path, std::vector<const char*> options = {}) {
    options.push_back(nullptr);
    qm_plan_free(std::exchange(plan_, nullptr));
    return qm_plan_write(model_, path.c_str(), options.data(), &plan_);
  }
  int plan_quantize(const std::string& path, const char* presets,
                    std::vector<const char*> options = {}) {
    options.push_back(nullptr);
    qm_plan_free(std::exchange(plan_, nullptr));
    return qm_plan_quantize_model(model_, path.c_str(), presets, options.data(), &plan_);
  }
  int run() const { return qm_plan_run(plan_, 1, nullptr, nullptr); }

  ScratchFolder folder_;
  std::string path_ = folder_.path("m.gguf");
  std::vector<float> values_;
  qm_builder* builder_ = nullptr;
  qm_model* model_ = nullptr;
  qm_plan* plan_ = nullptr;
};

bool have_same_bytes(const std::string& path, const Bytes& bytes) {
  const Bytes file = map_file(path);
  return std::ranges::equal(file.span(), bytes.span());
}

TEST_F(CWriting, BuildsEveryKindOfValue) {
  const std::int16_t small = -3;
  const bool truth = true;
  const std::array<double, 2> reals{0.1, 2};
  const std::array<qm_string, 2> words{{{"a\0b", 3}, {nullptr, 0}}};
  ASSERT_EQ(qm_builder_set_string(builder_, "small", "replaced"), QM_OK);
  ASSERT_EQ(qm_builder_set(builder_, "gone", QM_VALUE_BOOL, &truth), QM_OK);
  ASSERT_EQ(qm_builder_set(builder_, "truth", QM_VALUE_BOOL, &truth), QM_OK);
  ASSERT_EQ(qm_builder_set(builder_, "small", QM_VALUE_I16, &small), QM_OK);
  ASSERT_EQ(qm_builder_set_array(builder_, "reals", QM_VALUE_F64, reals.data(), 2), QM_OK);
  ASSERT_EQ(qm_builder_set_array(builder_, "words", QM_VALUE_STRING, words.data(), 2), QM_OK);
  ASSERT_EQ(qm_builder_set_array(builder_, "none", QM_VALUE_U8, nullptr, 0), QM_OK);
  ASSERT_EQ(qm_builder_remove_key(builder_, "gone"), QM_OK);
  build();
  const qm_value* inner = qm_model_value(model_, "reals");
  ASSERT_EQ(qm_builder_set_array(builder_, "nested", QM_VALUE_ARRAY, &inner, 1), QM_OK);
  ASSERT_EQ(qm_builder_set_value(builder_, "copy", inner), QM_OK);
  EXPECT_EQ(qm_model_key_count(model_), 5);
  build();
  ASSERT_EQ(plan_write(path_), QM_OK);
  EXPECT_NE(std::string_view(qm_plan_warning(plan_, 0)).find("nested"), std::string_view::npos);
  ASSERT_EQ(run(), QM_OK);

  Metadata expected;
  expected.set("small", small);
  expected.set("truth", true);
  expected.set("reals", Value::array(std::vector{0.1, 2.0}));
  expected.set("words", Value::array(std::vector{std::string("a\0b", 3), std::string()}));
  expected.set("none", Value::array(std::vector<std::uint8_t>{}));
  expected.set("nested", Value::array(ValueType::kArray, std::vector{expected.at("reals")}));
  expected.set("copy", expected.at("reals"));
  EXPECT_TRUE(have_same_bytes(path_, gguf_bytes(expected)));
}

TEST_F(CWriting, EditsAModelAndLosesNoFile) {
  const std::vector before{counting_tensor("a", {4}), counting_tensor("b", {2}),
                           counting_tensor("c", {3})};
  const std::string source = folder_.write("source.gguf", gguf_bytes({}, before));
  ASSERT_EQ(qm_model_open(source.c_str(), &model_), QM_OK);
  qm_builder_free(std::exchange(builder_, nullptr));
  ASSERT_EQ(qm_builder_new(model_, &builder_), QM_OK);
  const NamedTensor other = counting_tensor("a", {2, 3});
  ASSERT_EQ(qm_builder_set_tensor(builder_, "a", 0, other.shape().dims().data(), 2,
                                  other.stored().data(), 24),
            QM_OK);
  ASSERT_EQ(qm_builder_remove_tensor(builder_, "b"), QM_OK);
  build();
  ASSERT_EQ(plan_write(path_), QM_OK);
  EXPECT_FALSE(std::filesystem::exists(path_));
  ASSERT_EQ(run(), QM_OK);
  EXPECT_TRUE(have_same_bytes(path_, gguf_bytes({}, {other, before[2]})));

  const std::string precious = folder_.write("precious.gguf", Bytes(), "mine");
  EXPECT_TRUE(fails(plan_write(precious), QM_REFUSED, "`force`"));
  EXPECT_EQ(plan_write(precious, {"force"}), QM_OK);
  EXPECT_TRUE(fails(plan_write(source, {"force"}), QM_REFUSED, "same file"));
  ASSERT_EQ(plan_write(path_, {"split_max_tensors=1"}), QM_OK);
  ASSERT_EQ(run(), QM_OK);
  EXPECT_EQ(Model::open(qm_plan_file_path(plan_, 1)).shards().size(), 2);
  EXPECT_EQ(qm_plan_file_path(plan_, 2), nullptr);
}

TEST_F(CWriting, QuantizesALadderFromMemory) {
  build_layers();
  ASSERT_EQ(plan_quantize(folder_.path(""), "Q8_0, Q4_0", {"target_bpw=5.5", "measure"}), QM_OK)
      << qm_last_error();
  ASSERT_EQ(run(), QM_OK);
  ASSERT_EQ(qm_plan_file_count(plan_), 3);
  ASSERT_EQ(qm_plan_tensor_count(plan_), 48);
  for (std::size_t i = 0; i < 48; ++i) {
    qm_planned_tensor planned{};
    ASSERT_EQ(qm_plan_tensor(plan_, i, &planned), QM_OK);
    const char* path = qm_plan_file_path(plan_, planned.file);
    EXPECT_EQ(std::filesystem::file_size(path), qm_plan_file_bytes(plan_, i / 16));
    const Tensor written = Model::open(path).tensor(planned.name);
    EXPECT_EQ(static_cast<std::int32_t>(written.type()), planned.type);
    EXPECT_EQ(written.bytes().size(), planned.bytes);
    EXPECT_TRUE(planned.weighted_error > 0 && planned.weighted_error < 0.2);
  }
  std::vector<std::byte> blocks(values_.size() / 32 * 34);
  ASSERT_EQ(qm_encode(qm_type_from_name("Q8_0"), values_.data(), blocks.data(), 64, 256, nullptr),
            QM_OK);
  const Model first = Model::open(folder_.path("model-Q8_0.gguf"));
  EXPECT_TRUE(std::ranges::equal(first.tensors()[0].stored().span(), blocks));
}

TEST_F(CWriting, TheCallbackStopsARunWhichThenGoesOn) {
  struct Watch {
    double stop_after = 0;
    std::vector<double> seen = {};
  };
  const qm_progress note = [](double done, void* context) {
    auto& watch = *static_cast<Watch*>(context);
    watch.seen.push_back(done);
    return done <= watch.stop_after;
  };
  build_layers();
  ASSERT_EQ(plan_quantize(folder_.path("whole.gguf"), "Q4_0"), QM_OK);
  ASSERT_EQ(run(), QM_OK);
  ASSERT_EQ(plan_quantize(path_, "Q4_0"), QM_OK);
  for (Watch watch : {Watch{-1}, Watch{0.3}}) {
    EXPECT_TRUE(fails(qm_plan_run(plan_, 1, note, &watch), QM_INTERRUPTED, "interrupted"));
    EXPECT_FALSE(std::filesystem::exists(path_));
  }
  Watch watch{0.9999};
  ASSERT_EQ(qm_plan_run(plan_, 1, note, &watch), QM_OK);
  EXPECT_TRUE(watch.seen.front() == 0 && watch.seen.back() == 1);
  EXPECT_TRUE(std::ranges::is_sorted(watch.seen));
  EXPECT_TRUE(have_same_bytes(path_, map_file(folder_.path("whole.gguf"))));
}

TEST_F(CWriting, OpensAndQuantizesADescriptor) {
  build_layers();
  ASSERT_EQ(plan_write(path_), QM_OK);
  ASSERT_EQ(run(), QM_OK);
  ASSERT_EQ(plan_quantize(folder_.path("from-memory.gguf"), "Q4_0"), QM_OK);
  ASSERT_EQ(run(), QM_OK);
  const std::string package = folder_.write("package", map_file(path_), "12345");
  qm_model_free(std::exchange(model_, nullptr));

  std::FILE* file = std::fopen(package.c_str(), "rb");
  ASSERT_NE(file, nullptr);
  EXPECT_TRUE(fails(qm_model_open_fd(fileno(file), 0, 0, &model_), QM_WRONG_FORMAT, "descriptor"));
  EXPECT_TRUE(fails(qm_model_open_fd(fileno(file), 5, 900, &model_), QM_TRUNCATED, "descriptor"));
  EXPECT_TRUE(fails(qm_model_open_fd(fileno(file), 5, UINT64_MAX, &model_), QM_OUT_OF_RANGE, ""));
  EXPECT_EQ(qm_model_open_fd(fileno(file), 5, 0, &model_), QM_OK);
  EXPECT_EQ(std::fgetc(file), '1');
  EXPECT_EQ(std::fclose(file), 0);

  EXPECT_TRUE(fails(plan_write(package, {"force"}), QM_REFUSED, "same file"));
  ASSERT_EQ(plan_quantize(folder_.path("q.gguf"), "Q4_0"), QM_OK);
  ASSERT_EQ(run(), QM_OK) << qm_last_error();
  EXPECT_TRUE(have_same_bytes(folder_.path("q.gguf"), map_file(folder_.path("from-memory.gguf"))));
  qm_model* other = nullptr;
  EXPECT_TRUE(fails(qm_model_open_fd(-1, 0, 0, &other), QM_IO, "descriptor -1"));
}

TEST_F(CWriting, AKeyThatIsRemovedAndSetAgainComesLast) {
  for (const char* key : {"a", "b"}) ASSERT_EQ(qm_builder_set_string(builder_, key, "x"), QM_OK);
  ASSERT_EQ(qm_builder_remove_key(builder_, "a"), QM_OK);
  EXPECT_TRUE(fails(qm_builder_remove_key(builder_, "a"), QM_NOT_FOUND, "\"a\""));
  ASSERT_EQ(qm_builder_set_string(builder_, "a", "y"), QM_OK);
  build();
  qm_string key{};
  const qm_value* value = nullptr;
  ASSERT_EQ(qm_model_entry(model_, 1, &key, &value), QM_OK);
  EXPECT_EQ(std::string_view(key.data, key.size), "a");
}

TEST_F(CWriting, NamesWhatIsWrong) {
  const std::uint64_t dim = 33;
  EXPECT_TRUE(fails(qm_builder_set(builder_, "k", 13, &dim), QM_UNKNOWN_TYPE, "k: "));
  EXPECT_TRUE(fails(qm_builder_set(builder_, "k", 0, nullptr), QM_INVALID_ARGUMENT, "NULL"));
  EXPECT_TRUE(fails(qm_builder_set_array(builder_, "k", 0, &dim, SIZE_MAX), QM_LIMIT, "items"));
  EXPECT_TRUE(fails(qm_builder_remove_key(builder_, "k"), QM_NOT_FOUND, "\"k\""));
  EXPECT_TRUE(fails(qm_builder_remove_tensor(builder_, "t"), QM_NOT_FOUND, "\"t\""));
  const auto set = [&](std::int32_t type) {
    return qm_builder_set_tensor(builder_, "t", type, &dim, 1, &dim, sizeof dim);
  };
  EXPECT_TRUE(fails(set(0), QM_SIZE_MISMATCH, "\"t\""));
  EXPECT_TRUE(fails(set(2), QM_BAD_SHAPE, "\"t\""));
  EXPECT_TRUE(fails(set(4), QM_UNKNOWN_TYPE, "\"t\""));

  build_layers();
  EXPECT_TRUE(fails(qm_builder_set_value(builder_, "k", qm_model_value(model_, "absent")),
                    QM_NOT_FOUND, "\"absent\""));
  const std::vector<std::pair<std::vector<const char*>, std::string_view>> mistakes{
      {{"imatirx=a"}, "imatrix"},
      {{"pure=yes"}, "`pure`: \"yes\""},
      {{"prune_layers=1,-2"}, "\"-2\""},
      {{"tensor_types=ffn"}, "PATTERN=TYPE"},
      {{"imatrix="}, "no file"},
      {{"target_memory=1G"}, "needs `ctx`"},
      {{"ctx=512"}, "only for `target_memory`"},
      {{"target_bpw=5"}, "need a folder"},
      {{"split_max_size=1M", "keep_split"}, "cuts the shards already"},
      {{"lora=adapter"}, "path of a model"}};
  for (const auto& [options, cause] : mistakes) {
    EXPECT_TRUE(fails(plan_quantize(path_, "Q4_0", options), QM_INVALID_ARGUMENT, cause));
    EXPECT_EQ(plan_, nullptr);
  }
  EXPECT_TRUE(fails(plan_quantize(path_, nullptr), QM_INVALID_ARGUMENT, "preset"));
  EXPECT_TRUE(fails(plan_write(path_, {"pure"}), QM_INVALID_ARGUMENT, "only for quantizing"));
  EXPECT_TRUE(fails(run(), QM_INVALID_ARGUMENT, "plan is NULL"));
  EXPECT_TRUE(
      fails(qm_plan_quantize("absent.gguf", "o", "Q4_0", nullptr, &plan_), QM_IO, "absent"));
}

}  // namespace
}  // namespace quantmill::test
