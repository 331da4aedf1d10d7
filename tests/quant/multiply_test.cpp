#include "quantmill/quant/multiply.h"

#include <algorithm>
#include <cfenv>
#include <limits>

#include "quant/products.h"
#include "support/errors.h"

namespace quantmill::test {
namespace {

/// One input, a few that take turns, and tiles with every remainder.
constexpr std::size_t kInputCounts[] = {1, 3, 15};

/// Whole numbers with a 127 in each 32, which rounding leaves as they are.
Floats whole_inputs(Random& random, std::size_t count) {
  Floats values(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(i % 32 == 5 ? 127 : random.between(-127, 127));
  }
  return values;
}

class Multiply : public testing::TestWithParam<DType> {
 protected:
  static std::size_t unit() { return block_values(GetParam()); }

  /// Whole spans of 256 and, where the type allows it, a part of one.
  static std::size_t ragged(std::size_t spans) { return 256 * spans + 3 * unit() % 256; }

  static WeightMatrix ordinary(Random& random, std::size_t rows, std::size_t length) {
    return {GetParam(), encoded(GetParam(), random.weights(rows * length, 1), length), length};
  }

  /// Every output is within the documented bound, on every kernel set, and so are their distances.
  static void expect_bounded(const WeightMatrix& matrix, const Floats& inputs,
                             bool are_rounded = true) {
    const ExactProduct exact = matrix.exact_product(inputs);
    Floats first;
    for_each_isa([&] {
      const Floats outputs = matrix.times(inputs);
      if (first.empty()) first = outputs;
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        // Floats are added 256 in a row, while the sums inside a block are exact.
        const double summing = (unit() == 1 ? 0x1p-16 : 0x1p-20) * exact.sizes[i];
        ASSERT_NEAR(outputs[i], exact.values[i], summing + (are_rounded ? exact.roundings[i] : 0))
            << "output " << i << " of " << matrix.rows << " rows of " << matrix.length;
        ASSERT_NEAR(outputs[i], first[i], summing);
      }
    });
  }
};

TEST_P(Multiply, StaysWithinItsBoundForAnyShape) {
  Random random(41);
  for (int round = 0; round < 12; ++round) {
    const std::size_t length = unit() * random.between(1, static_cast<int>(800 / unit()));
    const std::size_t rows = 2 * random.between(0, round % 2 == 0 ? 3 : 18) + 1;
    expect_bounded(ordinary(random, rows, length), random.weights((round + 1) * length, 3));
  }
}

TEST_P(Multiply, LosesNothingOnTheLargestCodesAndOnArbitraryBytes) {
  Random random(42);
  const std::size_t length = ragged(1);
  // Each row has as many bytes replaced as leave its values moderate and not all zero.
  constexpr int kFills[] = {0x00, 0xFF, 0x80, 0x7F, 0x77, 0x0F, 0xAA, -1, -1, -1, -1};
  Blocks blocks = ordinary(random, std::size(kFills), length).blocks;
  const std::size_t block_size = block_bytes(GetParam());
  for (std::size_t at = 0; at < blocks.size(); ++at) {
    const int fill = kFills[at / byte_size(GetParam(), length)];
    const std::byte before =
        std::exchange(blocks[at], static_cast<std::byte>(fill < 0 ? random.next() : fill));
    const Floats values =
        decoded(GetParam(), std::span(blocks).subspan(at - at % block_size, block_size));
    double size = 0;
    for (const float value : values) size += std::abs(value);
    if (!(size > 1e-9 && size < 1e9)) blocks[at] = before;
  }
  const WeightMatrix matrix(GetParam(), blocks, length);
  for (const std::size_t count : {1, 9}) {
    expect_bounded(matrix, Floats(count * length, 127), false);
    expect_bounded(matrix, Floats(count * length, -127), false);
    Floats inputs;
    while (inputs.size() < count * length) {
      const Floats row = whole_inputs(random, length);
      inputs.insert(inputs.end(), row.begin(), row.end());
    }
    expect_bounded(matrix, inputs, false);
  }
}

TEST_P(Multiply, TakesZeroTinyAndHugeInputs) {
  Random random(43);
  const WeightMatrix matrix = ordinary(random, 5, ragged(1));
  for (const std::size_t count : {1, 8}) {
    const std::size_t size = count * matrix.length;
    for_each_isa([&] { EXPECT_EQ(matrix.times(Floats(size, 0)), Floats(count * matrix.rows, 0)); });
    for (const float scale : {1e-30F, 1e7F, 1e35F})
      expect_bounded(matrix, random.weights(size, scale));
    Floats spiked = random.weights(size, 1);
    for (std::size_t i = 7; i < size; i += 200) spiked[i] = -1e30F;
    expect_bounded(matrix, spiked);
    for_each_isa([&] {
      for (const float output : matrix.times(random.weights(size, 1e-42F)))
        ASSERT_LT(std::abs(output), 1e-35F);
    });
  }
}

TEST_P(Multiply, AnInputThatIsNotFiniteSpoilsOnlyItsOwnOutputs) {
  Random random(44);
  const WeightMatrix matrix = ordinary(random, 7, ragged(1));
  for (const std::size_t count : kInputCounts) {
    for (const float bad :
         {std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity()}) {
      Floats inputs = random.weights(count * matrix.length);
      inputs[count / 2 * matrix.length + random.next() % matrix.length] = bad;
      for_each_isa([&] {
        const Floats outputs = matrix.times(inputs);
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          ASSERT_EQ(std::isfinite(outputs[i]), i / matrix.rows != count / 2) << i;
        }
      });
    }
  }
}

TEST_P(Multiply, ARowThatIsNotFiniteSpoilsNoOther) {
  Random random(45);
  WeightMatrix matrix = ordinary(random, 11, ragged(1));
  const WeightMatrix clean = matrix;
  const std::size_t row_bytes = matrix.blocks.size() / matrix.rows;
  std::memset(&matrix.blocks[5 * row_bytes], 0xFF, row_bytes);
  for (const std::size_t count : kInputCounts) {
    const Floats inputs = random.weights(count * matrix.length);
    for_each_isa([&] {
      const Floats expected = clean.times(inputs);
      Floats outputs = matrix.times(inputs);
      for (std::size_t i = 5; i < outputs.size(); i += matrix.rows) outputs[i] = expected[i];
      EXPECT_TRUE(same_bits(outputs, expected));
    });
  }
}

TEST_P(Multiply, GivesTheSameBitsInEveryForm) {
  Random random(46);
  const WeightMatrix matrix = ordinary(random, 71, ragged(3));
  for (const std::size_t count : kInputCounts) {
    const Floats inputs = random.weights(count * matrix.length);
    for_each_isa([&] {
      const Floats expected = matrix.times(inputs);
      const auto expect_same = [&](const char* form, const auto& call) {
        Floats outputs(expected.size(), -1);
        call(outputs);
        EXPECT_TRUE(same_bits(outputs, expected)) << form << ", " << count << " inputs";
      };
      Blocks storage(1 + PreparedInputs::storage_size(count, matrix.length));
      Floats passing = inputs;
      const PreparedInputs prepared(passing, count, matrix.length, std::span(storage).subspan(1));
      std::ranges::fill(passing, 0);

      expect_same("prepared", [&](Floats& out) { multiply(matrix.view(), prepared, out); });
      expect_same("in parts", [&](Floats& out) {
        for (std::size_t end = matrix.rows; end > 0;) {
          const std::size_t rows = std::min<std::size_t>(end, random.between(0, 20));
          end -= rows;
          multiply_rows(matrix.view(), end, rows, prepared, out);
          if (end > 0) {
            EXPECT_EQ(out[end - 1], -1);
          }
        }
      });
      expect_same("on threads",
                  [&](Floats& out) { multiply_parallel(matrix.view(), inputs, out, 3); });
      expect_same("prepared, on threads",
                  [&](Floats& out) { multiply_parallel(matrix.view(), prepared, out, 2); });
      expect_same("rounding down", [&](Floats& out) {
        std::fesetround(FE_DOWNWARD);
        multiply(matrix.view(), inputs, out);
        std::fesetround(FE_TONEAREST);
      });
      expect_same("at odd addresses", [&](Floats& out) {
        const auto odd = [](const auto& items) {
          Blocks bytes(1 + std::span(items).size_bytes());
          std::memcpy(&bytes[1], items.data(), bytes.size() - 1);
          return bytes;
        };
        const Blocks weights = odd(matrix.blocks);
        const Blocks from = odd(inputs);
        Blocks to = odd(out);
        multiply({GetParam(), std::span(weights).subspan(1), matrix.rows, matrix.length},
                 {reinterpret_cast<const float*>(&from[1]), inputs.size()},
                 {reinterpret_cast<float*>(&to[1]), out.size()});
        std::memcpy(out.data(), &to[1], to.size() - 1);
      });
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Types, Multiply, testing::ValuesIn(multiplied_types()), name_of_param);

TEST(Products, LargeOnesAreCutIntoJobsWithoutATrace) {
  struct Size {
    std::size_t rows, length, count;
  };
  Random random(47);
  for (const DType type : {DType::Q5_1, DType::F16}) {
    for (const Size size :
         {Size{37, 17440, 2}, Size{3, 1824, 203}, Size{2, 47136, 9}, Size{2000, 544, 1}}) {
      const WeightMatrix matrix(
          type, encoded(type, random.weights(size.rows * size.length), size.length), size.length);
      const Floats inputs = random.weights(size.count * size.length);
      const ExactProduct exact = matrix.exact_product(inputs);
      const Floats expected = matrix.times(inputs);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_NEAR(expected[i], exact.values[i],
                    exact.roundings[i] / 4 + 0x1p-20 * exact.sizes[i]);
      }
      for (const int threads : {2, 5}) {
        Floats outputs(expected.size());
        multiply_parallel(matrix.view(), inputs, outputs, threads);
        EXPECT_TRUE(same_bits(outputs, expected)) << size.rows;
      }
    }
  }
}

TEST(Products, TakeAStackAsOneMatrixAndEmptyShapes) {
  const Tensor stack = Tensor::from_values({2, 2, 2}, Floats{1, 2, 3, 4, 5, 6, 7, 8});
  Floats outputs(4);
  multiply(stack, Floats{1, 10}, outputs);
  EXPECT_EQ(outputs, (Floats{21, 43, 65, 87}));
  multiply(stack, Floats{}, {});
  multiply(Tensor::zeros(DType::Q4_0, {0, 32}), Floats(64), {});
  multiply(Tensor::zeros(DType::Q4_0, {2, 0}), Floats{}, outputs);
  EXPECT_EQ(outputs, Floats(4, 0));
}

TEST(Products, RefuseWhatDoesNotFit) {
  using enum ErrorCode;
  const Tensor weights = Tensor::zeros(DType::Q4_0, {3, 64});
  const Floats inputs(128);
  Floats outputs(6);
  for (const DType type : {DType::I8, DType::F64, DType::Q8_K, DType::F4}) {
    EXPECT_TRUE(throws(kTypeMismatch, type_name(type), [&] {
      multiply(Tensor::zeros(type, {1, 256}), inputs, outputs);
    }));
  }
  const auto bytes = weights.bytes().span();
  EXPECT_TRUE(throws(kBadShape, "32", [&] { return Weights(DType::Q4_0, bytes, 4, 48); }));
  EXPECT_TRUE(throws(kSizeMismatch, "108 bytes",
                     [&] { return Weights(DType::Q4_0, bytes, (1ULL << 62) + 3, 64); }));
  EXPECT_TRUE(
      throws(kSizeMismatch, "100 inputs", [&] { multiply(weights, Floats(100), outputs); }));
  EXPECT_TRUE(
      throws(kSizeMismatch, "not 1 rows of 3", [&] { multiply(weights, Floats(64), outputs); }));

  Blocks storage(PreparedInputs::storage_size(4, 32));
  EXPECT_TRUE(throws(kSizeMismatch, "storage",
                     [&] { return PreparedInputs(inputs, 4, 32, std::span(storage).subspan(1)); }));
  EXPECT_TRUE(throws(kInvalidArgument, "no buffer",
                     [] { return PreparedInputs::storage_size(1ULL << 40, 1ULL << 40); }));
  EXPECT_TRUE(throws(kSizeMismatch, "rows of 32",
                     [&] { multiply(weights, PreparedInputs(inputs, 4, 32, storage), outputs); }));
  const PreparedInputs prepared(inputs, 2, 64, storage);
  EXPECT_TRUE(
      throws(kOutOfRange, "from row 2", [&] { multiply_rows(weights, 2, 2, prepared, outputs); }));
  EXPECT_TRUE(throws(kOutOfRange, "from row 1",
                     [&] { multiply_rows(weights, 1, SIZE_MAX, prepared, outputs); }));
}

}  // namespace
}  // namespace quantmill::test
