// ggml as the judge of what the encoders write, and of the error of products.
#include "quant/products.h"

#ifdef QUANTMILL_HAVE_GGML
#include <ggml-cpu.h>
#include <ggml.h>
#endif

namespace quantmill::test {
namespace {

#ifdef QUANTMILL_HAVE_GGML

class Peer : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override {
    // The oldest ggml that is supported ends before Q2_0.
    if (static_cast<int>(GetParam()) >= GGML_TYPE_COUNT) GTEST_SKIP() << "ggml lacks this type";
    ASSERT_EQ(ggml_blck_size(type()), block_values(GetParam()));
    ASSERT_EQ(ggml_type_size(type()), block_bytes(GetParam()));
  }

  static ggml_type type() { return static_cast<ggml_type>(GetParam()); }

  static Floats peer_decoded(const Blocks& blocks) {
    Floats values(blocks.size() / block_bytes(GetParam()) * block_values(GetParam()));
    ggml_get_type_traits(type())->to_float(blocks.data(), values.data(), std::ssize(values));
    return values;
  }
};

TEST_P(Peer, ValidatesOurBlocksAndDecodesThemAsWeDo) {
  Floats x = awkward_rows(2688);
  const Floats ordinary = Random(31).weights(std::size_t{64} * 256);
  x.insert(x.end(), ordinary.begin(), ordinary.end());
  for (const Floats& importance : awkward_importances()) {
    const Blocks blocks = encoded(GetParam(), x, 256, {importance});
    EXPECT_TRUE(ggml_validate_row_data(type(), blocks.data(), blocks.size()));
    EXPECT_TRUE(same_bits(peer_decoded(blocks), decoded(GetParam(), blocks)));
  }
}

TEST_P(Peer, DecodesEveryCodebookEntryAsWeDo) {
  Random random(32);
  Blocks blocks;
  // 32,768 random indices miss a given one of 2,048 entries once in nine million times.
  while (blocks.size() < 1024 * block_bytes(GetParam())) {
    Blocks block(block_bytes(GetParam()));
    for (std::byte& byte : block) byte = static_cast<std::byte>(random.next());
    if (all_finite(GetParam(), block)) blocks.insert(blocks.end(), block.begin(), block.end());
  }
  for_each_isa([&] { EXPECT_TRUE(same_bits(peer_decoded(blocks), decoded(GetParam(), blocks))); });
}

TEST_P(Peer, HasMoreErrorThanWeDo) {
  if (type_name(GetParam()).starts_with("IQ") && bits_per_value(GetParam()) < 4) {
    GTEST_SKIP() << "ggml takes seconds to set this type up; the benchmark compares it";
  }
  Random random(33);
  const Floats x = random.weights(std::size_t{32} * 1024);
  for (const Floats& importance : {Floats(), random.importance(1024)}) {
    Blocks theirs(byte_size(GetParam(), x.size()));
    ggml_quantize_chunk(type(), x.data(), theirs.data(), 0, 32, 1024,
                        importance.empty() ? nullptr : importance.data());
    // Both find the best Q1_0 scale without importance, up to rounding.
    EXPECT_LT(error_of(x, peer_decoded(encoded(GetParam(), x, 1024, {importance})), importance),
              error_of(x, peer_decoded(theirs), importance) * (1 + 1e-6));
  }
}

INSTANTIATE_TEST_SUITE_P(Types, Peer, testing::ValuesIn(weight_types()), name_of_param);

class PeerFloats : public Peer {};

TEST_P(PeerFloats, AreRoundedAndReadAsWeDo) {
  // Multiples of 2^-10 include ties, and the largest values saturate F8_E4M3.
  Floats x = awkward_rows(60000);
  for (int k = -8192; k < 8192; ++k) x.push_back(static_cast<float>(k) * 0x1p-10F);
  for (int k = -512; k < 512; ++k) x.push_back(static_cast<float>(k));
  Blocks theirs(byte_size(GetParam(), x.size()));
  ggml_quantize_chunk(type(), x.data(), theirs.data(), 0, 1, std::ssize(x), nullptr);
  for_each_isa([&] {
    EXPECT_TRUE(encoded(GetParam(), x, x.size()) == theirs);
    EXPECT_TRUE(same_bits(decoded(GetParam(), theirs), peer_decoded(theirs)));
  });
}

INSTANTIATE_TEST_SUITE_P(Types, PeerFloats,
                         testing::Values(DType::F16, DType::BF16, DType::F8_E4M3), name_of_param);

TEST(PeerProducts, HaveMoreErrorThanOursOverTheBlockTypes) {
  constexpr std::size_t kLength = 1024;
  ggml_cpu_init();
  Random random(34);
  const Floats weights = random.weights(16 * kLength);
  const Floats inputs = random.weights(8 * kLength, 1);
  double log_ratios = 0;
  for (const DType type : weight_types()) {
    if (static_cast<int>(type) >= GGML_TYPE_COUNT) continue;
    const WeightMatrix matrix(type, encoded(type, weights, kLength, {.effort = Effort::kFast}),
                              kLength);
    const auto* traits = ggml_get_type_traits_cpu(static_cast<ggml_type>(type));
    Floats rounded(kLength);
    Floats theirs;
    for (std::size_t first = 0; first < inputs.size(); first += kLength) {
      ggml_get_type_traits_cpu(traits->vec_dot_type)
          ->from_float(&inputs[first], rounded.data(), kLength);
      for (std::size_t at = 0; at < matrix.blocks.size(); at += byte_size(type, kLength)) {
        traits->vec_dot(kLength, &theirs.emplace_back(), 0, &matrix.blocks[at], 0, rounded.data(),
                        0, 1);
      }
    }
    const std::vector<double> values = matrix.exact_product(inputs).values;
    const Floats exact(values.begin(), values.end());
    ASSERT_LT(error_of(exact, theirs), 0.02) << type_name(type);
    const double ratio = error_of(exact, matrix.times(inputs)) / error_of(exact, theirs);
    EXPECT_LT(ratio, 1.05) << type_name(type);
    log_ratios += std::log(ratio);
  }
  EXPECT_LT(log_ratios, 0);
}

TEST(PeerTypes, AreAllKnown) {
  for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
    const bool live = ggml_blck_size(static_cast<ggml_type>(id)) > 0 &&
                      ggml_type_size(static_cast<ggml_type>(id)) > 0;
    EXPECT_EQ(type_from_gguf_id(id).has_value(), live) << "type " << id;
  }
}

#else

TEST(Peer, IsInstalled) { GTEST_SKIP() << "this build found no ggml"; }

#endif

}  // namespace
}  // namespace quantmill::test
