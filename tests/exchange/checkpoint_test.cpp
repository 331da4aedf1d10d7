#include "quantmill/exchange/checkpoint.h"

#include "support/errors.h"

namespace quantmill {
namespace {

using Entries = std::vector<Safetensors::Entry>;

Safetensors::Entry entry(std::string name, const Shape& shape = {}, DType type = DType::F32) {
  return {std::move(name), Tensor::zeros(type, shape)};
}

Safetensors::Entry fp8_weight() { return entry("l.weight", {4, 4}, DType::F8_E4M3); }

auto is_refused_as(std::string_view scheme, const Entries& tensors,
                   std::string_view config = "{}") {
  return test::throws(ErrorCode::kUnsupported, scheme,
                      [&] { Checkpoint::read({tensors}, config); });
}

TEST(Checkpoint, PairsScalesUnderEachCommonNameAndDropsWhatServedThem) {
  for (const char* name : {"l.weight_scale", "l.scale_weight", "l.weight_scale_inv", "l.scale"}) {
    for (const Shape& shape : {Shape(), Shape{1}, Shape{1, 1}, Shape{4}, Shape{4, 1}}) {
      const Entries tensors{fp8_weight(), entry(name, shape), entry("l.bias"),
                            entry("l.input_scale"), entry("scaled_fp8")};
      const auto weights = Checkpoint::read({tensors}).weights;
      ASSERT_EQ(weights.size(), 2U) << name;
      EXPECT_EQ(weights[0].scale.value().shape(), shape);
      EXPECT_EQ(weights[1].name, "l.bias");
    }
  }
}

TEST(Checkpoint, KeepsParametersThatAreOnlyCalledScale) {
  const Entries tensors{fp8_weight(),        entry("l.scale", {4}, DType::F8_E4M3),
                        entry("norm.scale"), entry("m.weight", {4, 4}),
                        entry("m.scale"),    entry("attn.k_scale")};
  const auto weights = Checkpoint::read({tensors}).weights;
  EXPECT_EQ(weights.size(), tensors.size());
  for (const auto& weight : weights) EXPECT_FALSE(weight.scale) << weight.name;
}

TEST(Checkpoint, RefusesOtherSchemesByName) {
  const auto packed = entry("l.qweight", {4, 4}, DType::I32);
  EXPECT_TRUE(is_refused_as("with GPTQ", {packed, entry("l.g_idx")}));
  EXPECT_TRUE(is_refused_as("with AWQ or GPTQ", {packed}));
  EXPECT_TRUE(
      is_refused_as("with AWQ (", {packed}, R"({"quantization_config":{"quant_method":"awq"}})"));
  EXPECT_TRUE(is_refused_as("bitsandbytes", {entry("l.weight.absmax")}));
  EXPECT_TRUE(is_refused_as("NVFP4", {entry("l.weight_scale_2")}));
  EXPECT_TRUE(is_refused_as("I8 weights", {entry("l.weight", {4, 4}, DType::I8)}));
  EXPECT_TRUE(is_refused_as("F4 weights", {entry("l", {4, 4}, DType::F4)}));
  for (const Shape& shape : {Shape{2, 2}, Shape{2, 1}, Shape{1, 4}, Shape{4, 2}, Shape{0}}) {
    EXPECT_TRUE(is_refused_as("block scales", {fp8_weight(), entry("l.weight_scale_inv", shape)}));
  }
  EXPECT_TRUE(
      is_refused_as("two scales", {fp8_weight(), entry("l.scale"), entry("l.weight_scale")}));
  for (const char* stray : {"l.w_scales", "l.weight.scale", "other.weight_scale"}) {
    EXPECT_TRUE(is_refused_as("unknown kind", {fp8_weight(), entry(stray)})) << stray;
  }
}

TEST(Checkpoint, RecognisesLanguageModels) {
  const auto sign = [](const Entries& tensors, std::string_view config = "{}") {
    return Checkpoint::read({tensors}, config).language_model_sign;
  };
  EXPECT_EQ(sign({entry("model.embed_tokens.weight")}), "model.embed_tokens.weight");
  EXPECT_EQ(sign({entry("w")}, R"({"limit": [-Infinity, NaN], "architectures": ["XForCausalLM"]})"),
            "XForCausalLM");
  EXPECT_EQ(sign({entry("w")}, R"({"architectures": 3, "quantization_config": null})"), "");
  EXPECT_EQ(sign({entry("model.diffusion_model.w"), entry("a.t5.embed_tokens.weight")}), "");
}

}  // namespace
}  // namespace quantmill
