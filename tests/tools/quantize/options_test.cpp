#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cmath>

#include "quantmill/quant/convert.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {
namespace {

constexpr std::string_view kFavoured = "blk.1.ffn_up.weight";

Model two_layer_model(DType type) {
  std::vector<float> values(4096);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i));
  const Tensor matrix = convert(Tensor::from_values({16, 256}, values), type);
  return {{}, {{"blk.0.ffn_up.weight", matrix}, {std::string(kFavoured), matrix}}};
}

std::vector<PlannedTensor> planned_tensors(const Target& target, const QuantizeOptions& options) {
  return plan_quantize(two_layer_model(DType::F32), {&target, 1}, options).outputs[0].tensors;
}

std::filesystem::path unwritten_output() { return testing::TempDir() + "quantmill-options.gguf"; }

class OnlyOneMatters final : public LossModel {
 public:
  std::vector<std::optional<double>> losses(const WeightMatrix& matrix,
                                            std::span<const DType> types) const override {
    trials += types.size();
    std::vector<std::optional<double>> result;
    for (const DType type : types) {
      result.emplace_back(matrix.name == kFavoured ? 1 / bits_per_value(type) : 0);
    }
    return result;
  }

  mutable std::atomic<std::size_t> trials = 0;
};

TEST(QuantizeOptions, ABudgetChoosesByTheLossModelThatItIsGiven) {
  const auto tensors =
      planned_tensors({unwritten_output(), nullptr, Budget{.bits_per_weight = 6.5}},
                      {.types = {.allow_types = {DType::Q4_0, DType::Q8_0},
                                 .loss_model = std::make_shared<OnlyOneMatters>()}});
  EXPECT_EQ(tensors[0].type, DType::Q4_0);
  EXPECT_EQ(tensors[1].type, DType::Q8_0);
}

TEST(QuantizeOptions, ALadderTriesEachTypeOnceForAllItsModels) {
  const auto losses = std::make_shared<OnlyOneMatters>();
  const std::array presets{&parse_preset("Q8_0")};
  const std::array budgets{Budget{.bits_per_weight = 5}, Budget{.bits_per_weight = 7},
                           Budget{.bytes = 1 << 20}};
  const Plan plan = plan_quantize(
      two_layer_model(DType::F32), ladder_targets("ladder", testing::TempDir(), presets, budgets),
      {.types = {.allow_types = {DType::Q4_0, DType::Q8_0}, .loss_model = losses},
       .measure = true});
  ASSERT_EQ(plan.outputs.size(), 4U);
  EXPECT_EQ(plan.outputs[2].tensors[1].loss_share, 1.0);
  EXPECT_EQ(losses->trials, 4U);
}

TEST(QuantizeOptions, TheyTakeOpenedObjects) {
  const std::vector<float> ones(256, 1);
  Imatrix imatrix;
  imatrix.entries.emplace(
      kFavoured,
      std::make_shared<Importance>(Importance{
          .sums = Bytes::copy_of(std::as_bytes(std::span(ones))), .counts = {1}, .known = true}));
  const auto tensors = planned_tensors(
      {unwritten_output()}, {.types = {.like = two_layer_model(DType::Q5_K)}, .imatrix = imatrix});
  EXPECT_EQ(tensors[0].type, DType::Q5_K);
  EXPECT_EQ(tensors[0].importance, nullptr);
  EXPECT_EQ(tensors[1].importance, imatrix.entries.begin()->second);
}

}  // namespace
}  // namespace quantmill
