#include "quantmill/tools/text/sizes.h"

#include <gtest/gtest.h>

#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/quantize.h"
#include "support/errors.h"

namespace quantmill {
namespace {

TEST(Words, SizesAreExactInEveryForm) {
  const std::pair<std::string_view, std::uint64_t> sizes[] = {
      {"4096", 4096},          {"7b", 7},
      {"1.9G", 1'900'000'000}, {" 500 mb\r", 500'000'000},
      {"2GiB", 2ULL << 30},    {".5ki", 512},
      {"4.35M", 4'350'000},    {"9223372036854775807", INT64_MAX},
  };
  for (const auto& [text, bytes] : sizes) EXPECT_EQ(parse_size(text), bytes) << text;
  for (const char* text :
       {"", "G", "0", "-1G", "1,9G", "1.2.3M", "1.5", "1e9", "2GG", "9999999T"}) {
    EXPECT_TRUE(test::throws(ErrorCode::kInvalidArgument, "is not a size", [&] {
      parse_size(text);
    })) << text;
  }
}

TEST(Words, SizesArePrintedInTheUnitThatTheyRoundTo) {
  EXPECT_EQ(format_size(999), "999 B");
  EXPECT_EQ(format_size(999'999), "1.00 MB");
  EXPECT_EQ(format_size(UINT64_MAX), "18.45 EB");
}

TEST(Words, AQuantIsNamedAfterItsSourceWithoutThatOnesType) {
  for (const char* source :
       {"a/Model-8B.gguf", "Model-8B-BF16.gguf", "Model-8B.q8_0.GGUF", "Model-8B_fp16.safetensors",
        "Model-8B-F16-00002-of-00003.gguf", "Model-8B.safetensors.index.json", "a/Model-8B/"}) {
    EXPECT_EQ(conventional_name(source, "Q4_K_M"), "Model-8B-Q4_K_M.gguf") << source;
  }
  EXPECT_EQ(conventional_name("gpt-2.gguf", "Q8_0"), "gpt-2-Q8_0.gguf");
}

TEST(Words, NamesGiveRolesAndLayers) {
  EXPECT_EQ(role_of("blk.3.ffn_up_shexp.weight"), Role::kUp);
  EXPECT_EQ(role_of("blk.3.attn_kv_b.weight"), Role::kValue);
  EXPECT_EQ(role_of("blk.3.attn_v_b.weight"), Role::kOther);
  EXPECT_EQ(layer_of("blk.12.x"), 12U);
  for (const char* name : {"v.blk.1.x", "blk.1", "blk..x", "blk.-1.x", "blk.99999999999.x"}) {
    EXPECT_EQ(layer_of(name), std::nullopt) << name;
  }
}

}  // namespace
}  // namespace quantmill
