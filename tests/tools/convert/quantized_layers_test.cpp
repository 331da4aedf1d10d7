// Layers as their quantizers packed and decoded them: see data/weights/record_weights.py.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <set>

#include "convert/weights/layers.h"
#include "support/errors.h"
#include "tools/source/sources.h"

namespace quantmill::test {
namespace {

const Safetensors& recorded_layers() {
  static const Safetensors record =
      open_safetensors(QUANTMILL_DATA_DIR "/weights/layers.safetensors");
  return record;
}

struct RecordedLayer {
  explicit RecordedLayer(const std::string& name) : config(recorded_layers().metadata.at(name)) {
    for (const auto& [own, tensor] : recorded_layers().tensors) {
      if (own.starts_with(name + ".")) tensors[own.substr(name.size() + 1)] = tensor;
    }
    shape = tensors.at("decoded").shape();
    expected = values_of(*stored({"decoded", tensors.at("decoded")}));
    tensors.erase("decoded");
  }

  SourceTensor decode() const {
    std::vector<Safetensors::Entry> entries;
    for (const auto& [name, tensor] : tensors) entries.push_back({"layer." + name, tensor});
    const Weights weights =
        decode_layers(entries, parse_quant_scheme(Json::parse(config, "config")));
    if (weights.tensors.size() != 1) throw Error(ErrorCode::kMalformed, "layer. has tensors left");
    return weights.tensors.front();
  }

  std::string config;
  std::map<std::string, Tensor> tensors;
  Shape shape;
  std::vector<float> expected;
};

void expect_layer_values(const TensorSource& source, const std::vector<float>& expected) {
  const std::vector<float> whole = values_of(source);
  ASSERT_EQ(whole.size(), expected.size());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    // NVFP4's three factors may be multiplied in any order.
    ASSERT_NEAR(whole[i], expected[i], std::fabs(expected[i]) * 2e-7) << i;
  }
  std::mt19937 random(1);
  SourceReader reader;
  for (int i = 0; i < 100; ++i) {
    const std::size_t first = random() % whole.size();
    std::vector<float> run(random() % std::min<std::size_t>(whole.size() - first + 1, 300));
    reader.read_values(source, first, run);
    ASSERT_TRUE(std::equal(run.begin(), run.end(), &whole[first])) << first << "+" << run.size();
  }
}

TEST(QuantizedLayers, DecodeAsTheirQuantizersDo) {
  ASSERT_GE(recorded_layers().metadata.size(), 21U);
  for (const auto& [name, config] : recorded_layers().metadata) {
    SCOPED_TRACE(name);
    const RecordedLayer layer(name);
    const SourceTensor weight = layer.decode();
    EXPECT_EQ(weight.name, name == "gpt-oss" ? "layer.down_proj" : "layer.weight");
    EXPECT_EQ(weight.shape(), layer.shape);
    expect_layer_values(*weight.values, layer.expected);
  }
}

TEST(QuantizedLayers, RepackJustWhereNothingIsLost) {
  const std::string all = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 ";
  const std::map<std::string, std::string> types{{"gptq-2", all},
                                                 {"gptq-3", all},
                                                 {"gptq-4", all},
                                                 {"gptq-8", "Q8_0 "},
                                                 {"awq", "Q4_1 Q5_0 Q5_1 Q8_0 "},
                                                 {"ct-int8", "Q8_0 "},
                                                 {"ct-packed-4", all},
                                                 {"ct-packed-4-zeros", "Q4_1 Q5_0 Q5_1 Q8_0 "},
                                                 {"ct-packed-5-zeros", "Q5_1 Q8_0 "},
                                                 {"ct-packed-8", "Q8_0 "}};
  for (const auto& [name, config] : recorded_layers().metadata) {
    SCOPED_TRACE(name);
    const RecordedLayer layer(name);
    const SourcePtr values = layer.decode().values;
    std::string found;
    for (const TypeInfo& type : kGgufTypes) {
      const SourcePtr packed = values->repacked(type.type);
      if (!packed || name == "modelopt-nvfp4-short") continue;
      found += std::string(type.name) + " ";
      EXPECT_EQ(packed->type(), type.type);
      expect_layer_values(*packed, layer.expected);
    }
    EXPECT_EQ(found, types.contains(name) ? types.at(name) : "");
  }
  EXPECT_EQ(RecordedLayer("gpt-oss").decode().values->type(), DType::MXFP4);
  EXPECT_EQ(RecordedLayer("ct-mxfp4").decode().values->type(), DType::MXFP4);
}

TEST(QuantizedLayers, ScalesThatF16RoundsAreNotRepacked) {
  for (const float scale : {0.1F, 0x1p-25F, 0x1.8p-24F, 65536.0F, 0x1p-24F, -65504.0F}) {
    RecordedLayer layer("ct-int8");
    std::vector<float> scales(10, 1);
    scales.back() = scale;
    layer.tensors["weight_scale"] = Tensor::from_values({10, 1}, scales);
    EXPECT_EQ(layer.decode().values->repacked(DType::Q8_0) != nullptr,
              scale == 0x1p-24F || scale < 0);
  }
}

TEST(QuantizedLayers, EachCompanionIsChecked) {
  const std::set<std::string> optional{"g_idx", "input_scale"};
  for (const auto& [name, config] : recorded_layers().metadata) {
    const RecordedLayer good(name);
    for (const auto& [part, tensor] : good.tensors) {
      SCOPED_TRACE(testing::Message() << name << " " << part);
      if (part == "input_scale") continue;
      std::vector dims(tensor.shape().dims().begin(), tensor.shape().dims().end());
      if (dims.empty()) dims.push_back(1);
      dims.back() = dims.back() * 4 + 1;
      RecordedLayer layer = good;
      // Only a weight itself tells how long its rows are.
      if (part != "weight") {
        layer.tensors[part] = Tensor::zeros(tensor.type(), Shape(dims));
        EXPECT_THROW(layer.decode(), Error);
      }
      layer.tensors[part] = Tensor::zeros(DType::I16, tensor.shape());
      EXPECT_THROW(layer.decode(), Error);
      layer.tensors.erase(part);
      if (optional.contains(part) || name == "gpt-oss") continue;
      EXPECT_THROW(layer.decode(), Error);
    }
  }
}

TEST(QuantizedLayers, GroupsAreCheckedWhenRead) {
  RecordedLayer layer("gptq-4");
  std::vector<std::int32_t> groups(64, -1);
  layer.tensors["g_idx"] = Tensor::from_values({64}, groups);
  EXPECT_EQ(values_of(*layer.decode().values), layer.expected);
  for (const std::int32_t group : {2, -2}) {
    groups.back() = group;
    layer.tensors["g_idx"] = Tensor::from_values({64}, groups);
    const SourcePtr values = layer.decode().values;
    EXPECT_TRUE(
        throws(ErrorCode::kMalformed, "g_idx\" names the group", [&] { values_of(*values); }));
  }
}

TEST(QuantizedLayers, GptqsSecondFormatStoresZeroPointsAsTheyAre) {
  RecordedLayer layer("gptq-4");
  layer.config.insert(1, R"("checkpoint_format": "gptq_v2",)");
  layer.tensors["qzeros"] = Tensor::from_values({2, 4}, std::vector(8, std::int32_t(0x88888888)));
  EXPECT_EQ(values_of(*layer.decode().values), layer.expected);
}

TEST(QuantizedLayers, InGptqsFirstFormatAZeroPointOfZeroBorrows) {
  RecordedLayer first("gptq-4");
  RecordedLayer second = first;
  second.config.insert(1, R"("checkpoint_format": "gptq_v2",)");
  second.tensors["qzeros"] = Tensor::from_values({2, 4}, std::vector(8, 0x30F00851));
  first.tensors["qzeros"] = Tensor::from_values({2, 4}, std::vector(8, 0x30F00851 - 0x11111111));
  EXPECT_EQ(values_of(*first.decode().values), values_of(*second.decode().values));
}

TEST(QuantizedLayers, ShapesPickAmongSeveralSettings) {
  const auto with_groups = [](const std::string& other) {
    RecordedLayer layer("ct-packed-4");
    layer.config = R"({"quant_method": "compressed-tensors", "config_groups": {"a": {"weights": )" +
                   other + R"(}, "b": {"weights": {"num_bits": 4, "group_size": 32}}}})";
    return layer;
  };
  for (const char* other : {R"({"num_bits": 8, "group_size": 32})", R"({"num_bits": 4})"}) {
    const RecordedLayer layer = with_groups(other);
    EXPECT_EQ(values_of(*layer.decode().values), layer.expected);
  }
  EXPECT_TRUE(throws(ErrorCode::kMalformed, "several",
                     [&] { with_groups(R"({"num_bits": 4, "group_size": 48})").decode(); }));
}

TEST(QuantizedLayers, ARowOfBlockScalesIsNoScaleForEachRow) {
  RecordedLayer layer("ct-fp8-rows");
  layer.config = R"({"quant_method": "fp8", "weight_block_size": [2, 2]})";
  const Tensor ones(DType::F8_E4M3, {2, 4}, Bytes(std::vector(8, std::byte{0x38})));
  const std::vector<float> scales{2, 3};
  layer.tensors = {{"weight", ones}, {"weight_scale_inv", Tensor::from_values({1, 2}, scales)}};
  EXPECT_EQ(values_of(*layer.decode().values), (std::vector<float>{2, 2, 3, 3, 2, 2, 3, 3}));
  layer.tensors["weight_scale_inv"] = Tensor::from_values({2, 1}, scales);
  EXPECT_EQ(values_of(*layer.decode().values), (std::vector<float>{2, 2, 2, 2, 3, 3, 3, 3}));
}

TEST(QuantizedLayers, Nvfp4ScalesMayBeNegativeButNotNan) {
  RecordedLayer layer("ct-nvfp4");
  Bytes scales = Bytes::copy_of(layer.tensors["weight_scale"].bytes().span());
  scales.writable()[0] |= std::byte{0x80};
  layer.tensors["weight_scale"] = {DType::F8_E4M3, {10, 4}, scales};
  for (std::size_t i = 0; i < 16; ++i) layer.expected[i] *= -1;
  EXPECT_EQ(values_of(*layer.decode().values), layer.expected);
  layer.tensors["weight_scale"] = {
      DType::F8_E4M3, {10, 4}, Bytes(std::vector(40, std::byte{0x7F}))};
  EXPECT_TRUE(throws(ErrorCode::kNotFinite, "NaN", [&] { values_of(*layer.decode().values); }));
}

}  // namespace
}  // namespace quantmill::test
