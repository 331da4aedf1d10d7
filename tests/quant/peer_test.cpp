// ggml as the judge of what the encoders write.
#include "quant/samples.h"

#ifdef QUANTMILL_HAVE_GGML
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
