#include "quantmill/tools/run.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "quantmill/quant/convert.h"
#include "quantmill/tools/quantize.h"
#include "support/errors.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// A model in memory, as a program would make it, and a folder to write it to.
class RunTest : public testing::Test {
 protected:
  RunTest() { fs::create_directory(folder_); }
  ~RunTest() override { fs::remove_all(folder_); }

  static Model make_model(float step) {
    std::vector<NamedTensor> tensors;
    std::vector<float> values(1024);
    for (int layer = 0; layer < 10; ++layer) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = step * static_cast<float>(i % 37 + layer);
      tensors.emplace_back(
          "blk." + std::to_string(layer) + ".ffn_up.weight",
          Tensor(DType::F32, {4, 256}, Bytes::copy_of(std::as_bytes(std::span(values)))));
    }
    return {{}, tensors};
  }

  Plan plan_for(const Source& source, std::string_view preset) const {
    const Target target{output_, &parse_preset(preset)};
    return plan_quantize(source, {&target, 1});
  }

  void stop_halfway(const Plan& plan) const {
    const RunOptions options{1, [](const Progress& progress) { return progress.done < 0.45; }};
    EXPECT_TRUE(
        test::throws(ErrorCode::kInterrupted, "partial files", [&] { run(plan, options); }));
    EXPECT_FALSE(fs::exists(output_));
  }

  fs::path folder_ = fs::path(testing::TempDir()) / ("quantmill-run-" + std::to_string(::getpid()));
  fs::path output_ = folder_ / "out.gguf";
};

TEST_F(RunTest, WritesWhatConvertGivesAndReportsOnTheCallingThread) {
  const Model model = make_model(0.01F);
  std::vector<double> reports;
  run(plan_for({model}, "Q4_K_S"),
      {3, [&, caller = std::this_thread::get_id()](const Progress& now) {
         EXPECT_EQ(std::this_thread::get_id(), caller);
         reports.push_back(now.done);
         return true;
       }});
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.front(), 0);
  EXPECT_EQ(reports.back(), 1);
  const Model written = Model::open(output_);
  for (const NamedTensor& tensor : model.tensors()) {
    EXPECT_TRUE(written.tensor(tensor.name()) == convert(tensor.tensor(), DType::Q4_K));
  }
}

TEST_F(RunTest, ACancelledRunResumesUnlessTheValuesInMemoryDiffer) {
  stop_halfway(plan_for({make_model(1)}, "Q8_0"));
  const RunResult resumed = run(plan_for({make_model(1)}, "Q8_0"));
  EXPECT_EQ(resumed.bytes_resumed, resumed.bytes_written);

  fs::remove(output_);
  stop_halfway(plan_for({make_model(1)}, "Q8_0"));
  EXPECT_EQ(run(plan_for({make_model(2)}, "Q8_0")).bytes_resumed, 0U);
}

TEST_F(RunTest, TheCallbacksExceptionPassesThrough) {
  struct Own {};
  const auto progress = [](const Progress& now) { return now.done == 0 ? true : throw Own(); };
  EXPECT_THROW(run(plan_for({make_model(1)}, "Q8_0"), {2, progress}), Own);
  EXPECT_FALSE(fs::exists(output_));
}

TEST_F(RunTest, AFileThatAppearsDuringTheRunIsNotReplaced) {
  const auto progress = [&](const Progress& now) {
    if (now.done == 1) fs::create_directory(output_);
    return true;
  };
  const Plan plan = plan_merge(make_model(1), output_);
  EXPECT_TRUE(test::throws(ErrorCode::kRefused, "not a regular file", [&] {
    run(plan, {1, progress});
  }));
}

TEST_F(RunTest, AnImportedTensorIsScaledRowByRow) {
  const std::vector<float> factors{1, 2, 3, 4};
  const Tensor scale(DType::F32, {4}, Bytes::copy_of(std::as_bytes(std::span(factors))));
  const std::string name = "blk.1.ffn_up.weight";
  run(plan_for({make_model(1), {{name, {DType::F32, scale}}}}, "COPY"));
  const Tensor scaled = Model::open(output_).tensor(name);
  for (std::size_t row = 0; row < 4; ++row) {
    EXPECT_EQ(scaled.values<float>()[row * 256],
              factors[row] * static_cast<float>(row * 256 % 37 + 1));
  }

  const Plan unfit =
      plan_for({make_model(1), {{name, {DType::F32, Tensor::zeros(DType::F32, {5})}}}}, "COPY");
  EXPECT_TRUE(test::throws(ErrorCode::kSizeMismatch, name, [&] { run(unfit); }));
}

}  // namespace
}  // namespace quantmill
