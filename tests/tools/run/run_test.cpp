#include "quantmill/tools/run.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <thread>

#include "quantmill/quant/convert.h"
#include "quantmill/tools/quantize.h"
#include "quantmill/tools/shards.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// A model in memory, as a program would make it, and a folder to write it to.
class RunTest : public testing::Test {
 protected:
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

  test::ScratchFolder scratch_;
  fs::path folder_ = fs::path(scratch_.path("")).parent_path();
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

/// The last of a thousand members, which is left no piece. The others agree with all that it says.
class IdleMember final : public Team {
 public:
  std::size_t rank() const override { return size() - 1; }
  std::size_t size() const override { return 1000; }
  std::vector<std::string> gather(const std::string& message) override {
    std::vector all(size(), message);
    return all;
  }
  std::unique_ptr<OpenFile> open(const fs::path& path) override {
    return std::make_unique<SystemFile>(path, SystemFile::Mode::kUpdate);
  }
};

TEST_F(RunTest, AMemberCanStopTheRunThoughItsCallingThreadGetsNoPiece) {
  const Plan plan = plan_for({make_model(1)}, "Q8_0");
  stop_halfway(plan);  // This leaves the partial file, as the first member would.
  IdleMember member;
  const RunOptions options{1, [](const Progress& /*progress*/) { return false; }, &member};
  EXPECT_TRUE(test::throws(ErrorCode::kInterrupted, "interrupted", [&] { run(plan, options); }));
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

TEST_F(RunTest, AScaledSourceIsScaledRowByRow) {
  Source source = make_model(1);
  SourceTensor& tensor = source.tensors[1];
  const auto scaled_by = [&](const Tensor& factors) {
    return scaled(tensor.values, stored({tensor.name, factors}));
  };
  EXPECT_TRUE(test::throws(ErrorCode::kSizeMismatch, tensor.name,
                           [&] { scaled_by(Tensor::zeros(DType::F32, {5})); }));

  const std::vector<float> factors{1, 2, 3, 4};
  tensor.values = scaled_by(Tensor::from_values({4}, factors));
  run(plan_for(source, "COPY"));
  const Tensor written = Model::open(output_).tensor(tensor.name);
  for (std::size_t row = 0; row < 4; ++row) {
    EXPECT_EQ(written.values<float>()[row * 256],
              factors[row] * static_cast<float>(row * 256 % 37 + 1));
  }
}

TEST_F(RunTest, TwoSourcesWithOneNameEachGiveTheirOwnBytes) {
  const std::array models{make_model(1), make_model(2)};
  Plan plan = plan_merge(models[0], folder_ / "0.gguf");
  plan.outputs.push_back(plan_merge(models[1], folder_ / "1.gguf").outputs[0]);
  run(plan);
  for (std::size_t i = 0; i < models.size(); ++i) {
    const Model written = Model::open(plan.outputs[i].name);
    for (const NamedTensor& tensor : models[i].tensors()) {
      EXPECT_TRUE(written.tensor(tensor.name()) == tensor.tensor());
    }
  }
}

TEST_F(RunTest, F64IsRoundedOnceToF16WhateverElseIsMade) {
  // F32 would round this to the middle of two halves, and F16 then down to 1.
  const std::vector<double> values(1024, 1 + 0x1p-11 + 0x1p-40);
  const std::string name = "blk.0.ffn_up.weight";
  const Model model({}, {{name, Tensor::from_values({4, 256}, values)}});
  const std::array targets{Target{output_, &parse_preset("F16")},
                           Target{folder_ / "other.gguf", &parse_preset("Q8_0")}};
  for (const std::size_t count : {1, 2}) {
    run(plan_quantize(model, std::span(targets).first(count)));
    const Tensor written = Model::open(output_).tensor(name);
    ASSERT_EQ(written.type(), DType::F16);
    EXPECT_EQ(convert(written, DType::F32).values<float>()[0], 1 + 0x1p-10F) << count;
  }
}

TEST_F(RunTest, AValueThatDoesNotRoundIntoF8IsRefused) {
  const auto write = [&](float peak) {
    std::vector<float> values(1024, 1);
    values[700] = peak;
    const Model model({}, {{"blk.0.ffn_up.weight", Tensor::from_values({4, 256}, values)}});
    Plan plan = plan_merge(model, output_, true);
    plan.outputs[0].tensors[0].type = DType::F8_E4M3;
    run(plan);
  };
  EXPECT_TRUE(test::throws(ErrorCode::kValueTooLarge, "-465 is too large", [&] { write(-465); }));
  EXPECT_FALSE(fs::exists(output_));
  EXPECT_NO_THROW(write(464));
}

}  // namespace
}  // namespace quantmill
