#include "quantmill/tools/source/transforms.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <set>

#include "quantmill/tools/source/fingerprinter.h"
#include "support/errors.h"
#include "tools/source/sources.h"

namespace quantmill::test {
namespace {

using MoveIndex = std::vector<std::uint64_t>;

/// A source, and the values that it must give.
struct Moved {
  SourcePtr source;
  std::vector<float> values;

  float at(const MoveIndex& index) const {
    std::uint64_t place = 0;
    for (std::size_t i = 0; i < index.size(); ++i) place = place * source->shape()[i] + index[i];
    return values[place];
  }
};

Moved moved_by_index(const SourcePtr& source, const std::function<float(MoveIndex&)>& value_at) {
  Moved result{source, {}};
  const Shape& shape = source->shape();
  MoveIndex index(shape.rank());
  for (std::uint64_t place = 0; place < shape.elements(); ++place) {
    std::uint64_t rest = place;
    for (std::size_t i = shape.rank(); i-- > 0; rest /= shape[i]) index[i] = rest % shape[i];
    result.values.push_back(value_at(index));
  }
  return result;
}

Moved unmoved(const SourcePtr& source) { return {source, values_of(*source)}; }

Moved random_move(const Moved& from, std::mt19937& random) {
  const Shape shape = from.source->shape();
  const std::size_t axis = random() % shape.rank();
  const std::uint64_t size = shape[axis];
  const auto divisor = [&](std::uint64_t of) {
    std::uint64_t result = 1 + random() % std::min<std::uint64_t>(of, 4);
    while (of % result != 0) --result;
    return result;
  };
  switch (random() % 6) {
    case 0: {
      const std::uint64_t start = random() % 2 == 0 ? 0 : random() % size;
      const std::uint64_t step = 1 + random() % 3;
      const std::uint64_t count = 1 + (size - 1 - start) / step / (1 + random() % 2);
      return moved_by_index(slice(from.source, axis, start, count, step), [&](MoveIndex& index) {
        index[axis] = start + index[axis] * step;
        return from.at(index);
      });
    }
    case 1: {
      const std::uint64_t groups = divisor(size);
      const std::uint64_t a = divisor(size / groups);
      const std::uint64_t b = divisor(size / groups / a);
      const std::uint64_t run = size / groups / a / b;
      return moved_by_index(regroup(from.source, axis, a, b, groups), [&](MoveIndex& index) {
        const std::uint64_t now = index[axis] / run % (a * b);
        index[axis] += (now % a * b + now / a - now) * run;
        return from.at(index);
      });
    }
    case 2:
      return moved_by_index(transpose(from.source), [&](MoveIndex& index) {
        std::swap(index.back(), index[index.size() - 2]);
        return from.at(index);
      });
    case 3: {
      const DType type = random() % 3 == 0 ? DType::F16 : from.source->type();
      const Moved other = unmoved(random_source(type, shape, random));
      return moved_by_index(concatenate(std::array{from.source, other.source}, axis),
                            [&](MoveIndex& index) {
                              const Moved& part = index[axis] < size ? from : other;
                              index[axis] %= size;
                              return part.at(index);
                            });
    }
    case 4: {
      Moved other = unmoved(random_source(from.source->type(), shape, random));
      other.values.insert(other.values.end(), from.values.begin(), from.values.end());
      return {stack(std::array{other.source, from.source}), other.values};
    }
    default: {
      const std::uint64_t rows = divisor(shape.elements());
      return {reshape(from.source, {rows, shape.elements() / rows}), from.values};
    }
  }
}

void expect_any_run(const Moved& moved, std::mt19937& random) {
  ASSERT_EQ(values_of(*moved.source), moved.values);
  SourceReader reader;
  for (int i = 0; i < 8; ++i) {
    const std::size_t first = random() % moved.values.size();
    std::vector<float> run(random() % (moved.values.size() - first + 1));
    reader.read_values(*moved.source, first, run);
    ASSERT_TRUE(std::equal(run.begin(), run.end(), &moved.values[first])) << first;
  }
}

TEST(Transforms, ChainsAgreeWithIndexArithmetic) {
  constexpr std::array kTypes{DType::F32, DType::BF16, DType::Q8_0, DType::I8, DType::F64};
  for (unsigned seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Shape shape{1 + random() % 2, 1 + random() % 8, 32 * (1 + random() % 4)};
    Moved moved = unmoved(random_source(kTypes[seed % kTypes.size()], shape, random));
    for (int step = 0; step < 3; ++step) {
      moved = random_move(moved, random);
      expect_any_run(moved, random);
    }
  }
}

/// Each value is its place. It counts what is asked of it.
class PlaceSource final : public TensorSource {
 public:
  explicit PlaceSource(const Shape& shape) : TensorSource(DType::F32, shape) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader&) const override {
    float* target = reinterpret_cast<float*>(blocks.data());
    const std::size_t count = blocks.size() / sizeof(float);
    for (std::size_t i = 0; i < count; ++i) target[i] = static_cast<float>(first + i);
    ++reads;
    values += count;
    longest = std::max(longest, count);
  }
  void add_to(Fingerprinter&) const override {}
  std::string place() const override { return "places"; }

  mutable std::size_t reads = 0;
  mutable std::size_t values = 0;
  mutable std::size_t longest = 0;
};

TEST(Transforms, ALargeTransposeReadsByBands) {
  // Wide rows are read in parts, and narrow ones whole for each band. In the last, one row of the
  // result is longer than a band.
  for (const auto& [shape, passes] :
       {std::pair{Shape{200, 12'000}, 1U}, {Shape{700, 3500}, 3U}, {Shape{1'100'000, 2}, 2U}}) {
    const auto places = std::make_shared<PlaceSource>(shape);
    const SourcePtr turned = transpose(places);
    SourceReader reader;
    std::vector<float> tile(50'000);
    for (std::uint64_t first = 0; first < shape.elements(); first += tile.size()) {
      reader.read_values(*turned, first, tile);
      for (std::uint64_t at = first; at < first + tile.size(); at += 7) {
        const std::uint64_t place = at % shape[0] * shape[1] + at / shape[0];
        ASSERT_EQ(tile[at - first], static_cast<float>(place));
      }
    }
    EXPECT_LE(places->values, shape.elements() * passes);
    EXPECT_LE(places->longest, 64U * 3500) << "a strip has 64 rows";
  }
}

TEST(Transforms, ABandDoesNotOutliveItsSource) {
  SourceReader reader;
  for (float value = 0; value < 20; ++value) {
    std::array<float, 1> read{};
    reader.read_values(*transpose(source_of(DType::F32, {1, 1}, {value})), 0, read);
    EXPECT_EQ(read[0], value);
  }
}

TEST(Transforms, NeighbouringRunsAreReadAtOnce) {
  const auto places = std::make_shared<PlaceSource>(Shape{512, 2048});
  for (const SourcePtr& moved :
       {regroup(places, 0, 2, 64, 4), slice(places, 0, 1, 256, 2), regroup(places, 1, 4, 4),
        concatenate(std::array<SourcePtr, 2>{places, places}, 1)}) {
    places->reads = places->values = 0;
    std::vector<float> tile(64 << 10);
    SourceReader().read_values(*moved, 0, tile);
    EXPECT_LE(places->reads, 2U);
    EXPECT_LE(places->values, 2 * tile.size());
  }
}

TEST(Transforms, WholeBlocksKeepTheirType) {
  std::mt19937 random(1);
  const SourcePtr blocks = random_source(DType::Q4_0, {4, 128}, random);
  EXPECT_EQ(regroup(blocks, 0, 2, 2)->type(), DType::Q4_0);
  EXPECT_EQ(regroup(blocks, 1, 2, 2)->type(), DType::Q4_0);
  EXPECT_EQ(slice(blocks, 1, 32, 64)->type(), DType::Q4_0);
  EXPECT_EQ(stack(std::array{blocks, blocks})->type(), DType::Q4_0);
  EXPECT_EQ(transpose(random_source(DType::BF16, {3, 5}, random))->type(), DType::BF16);
  for (const SourcePtr& broken : {regroup(blocks, 1, 2, 4), slice(blocks, 1, 16, 64),
                                  reshape(blocks, {32, 16}), transpose(blocks)}) {
    EXPECT_EQ(broken->type(), DType::F32);
    EXPECT_EQ(broken->repacked(DType::Q4_0), nullptr);
  }
}

TEST(Transforms, RefuseShapesThatDoNotFit) {
  const SourcePtr a = std::make_shared<PlaceSource>(Shape{4, 6});
  const SourcePtr b = std::make_shared<PlaceSource>(Shape{5});
  const std::vector<std::function<void()>> calls{[&] {
                                                   reshape(a, {5, 5});
                                                 },
                                                 [&] { slice(a, 2, 0, 1); },
                                                 [&] { slice(a, 0, 4, 1); },
                                                 [&] { slice(a, 1, 1, 3, 3); },
                                                 [&] { slice(a, 1, 0, 3, 1ULL << 63); },
                                                 [&] { regroup(a, 1, 2, 2); },
                                                 [&] { regroup(a, 1, 0, 2); },
                                                 [&] { transpose(b); },
                                                 [&] {
                                                   stack(std::array{a, b});
                                                 },
                                                 [&] {
                                                   concatenate(std::array{a, b}, 1);
                                                 },
                                                 [&] {
                                                   concatenate(std::array{a, transpose(a)}, 0);
                                                 }};
  for (const auto& call : calls) EXPECT_TRUE(throws(ErrorCode::kBadShape, "places has", call));
}

TEST(Transforms, ElementMapsRoundOnce) {
  std::vector<float> values{-1000, -100, 0, 88, 1000};
  for (int i = -2000; i < 2000; ++i) values.push_back(static_cast<float>(i) / 97);
  const SourcePtr source = source_of(DType::F32, {values.size()}, values);
  const std::vector<float> powers = values_of(*negated_exp(source));
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(powers[i], static_cast<float>(-std::exp(double{values[i]}))) << values[i];
  }
  EXPECT_EQ(values_of(*add(source_of(DType::F16, {1}, {0x1p-14F}), 1))[0], 1 + 0x1p-14F);
}

TEST(Transforms, EachHasItsOwnFingerprint) {
  std::mt19937 random(1);
  const SourcePtr a = random_source(DType::F32, {8, 8}, random);
  const SourcePtr b = random_source(DType::F32, {8, 8}, random);
  std::set<Fingerprint> seen;
  for (const SourcePtr& source :
       {a, transpose(a), transpose(b), add(a, 1), add(a, 2), negated_exp(a), regroup(a, 0, 2, 4),
        regroup(a, 0, 4, 2), regroup(a, 1, 2, 4), slice(a, 0, 0, 4), slice(a, 0, 1, 4),
        slice(a, 0, 0, 4, 2), stack(std::array{a, b}), stack(std::array{b, a})}) {
    Fingerprinter fingerprinter;
    fingerprinter.add_source(*source);
    EXPECT_TRUE(seen.insert(fingerprinter.result()).second);
  }
}

}  // namespace
}  // namespace quantmill::test
