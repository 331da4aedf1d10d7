#include <gtest/gtest.h>

#include "convert/lora/low_rank.h"
#include "tools/source/sources.h"

namespace quantmill::test {
namespace {

void expect_same_bits_for_any_run(const TensorSource& source, const std::vector<float>& expected,
                                  std::mt19937& random) {
  ASSERT_EQ(values_of(source), expected);
  SourceReader reader;
  for (int i = 0; i < 6; ++i) {
    const std::size_t first = random() % expected.size();
    std::vector<float> run(random() % (expected.size() - first + 1));
    reader.read_values(source, first, run);
    ASSERT_TRUE(std::equal(run.begin(), run.end(), &expected[first])) << first;
  }
}

TEST(LowRank, AddsItsTermsInOrderHoweverItIsRead) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    // In the first round, the right factor is too large for one band.
    const std::uint64_t stack = round == 0 ? 1 : 1 + random() % 3;
    const std::uint64_t rows = round == 0 ? 2 : 1 + random() % 9;
    const std::uint64_t rank = round == 0 ? 70 : 1 + random() % 80;
    const std::uint64_t columns = round == 0 ? 16384 : 1 + random() % 100;
    const SourcePtr base = random_source(DType::BF16, {stack, rows, columns}, random);
    const SourcePtr left = random_source(DType::F16, {stack, rows, rank}, random);
    const SourcePtr right = random_source(DType::F32, {stack, rank, columns}, random);
    std::vector<float> expected = values_of(*base);
    const std::vector<float> lefts = values_of(*left);
    const std::vector<float> rights = values_of(*right);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::size_t row = i / columns;
      for (std::size_t k = 0; k < rank; ++k) {
        expected[i] +=
            lefts[row * rank + k] * 0.3F * rights[(row / rows * rank + k) * columns + i % columns];
      }
    }
    expect_same_bits_for_any_run(*plus_low_rank(base, left, right, 0.3), expected, random);
  }
}

TEST(LowRank, MagnitudesAreTheLengthsHoweverTheyAreRead) {
  std::mt19937 random(1);
  const SourcePtr matrix = random_source(DType::F32, {21, 21}, random);
  const SourcePtr magnitudes = random_source(DType::F32, {21}, random);
  const std::vector<float> lengths = values_of(*magnitudes);
  for (const bool of_rows : {true, false}) {
    const SourcePtr source = with_magnitudes(matrix, magnitudes, of_rows);
    const std::vector<float> values = values_of(*source);
    for (std::size_t i = 0; i < 21; ++i) {
      float sum = 0;
      for (std::size_t j = 0; j < 21; ++j) {
        const float value = values[of_rows ? i * 21 + j : j * 21 + i];
        sum += value * value;
      }
      EXPECT_NEAR(sum, lengths[i] * lengths[i], sum * 1e-5);
    }
    expect_same_bits_for_any_run(*source, values, random);
  }
}

}  // namespace
}  // namespace quantmill::test
