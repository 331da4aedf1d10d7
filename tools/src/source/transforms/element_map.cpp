// Sources that compute each value from the one in its place.
#include <bit>
#include <cmath>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

/// exp(x) to nearly all digits of a double. It uses only the operations that IEEE 754 fixes, since
/// the last bit of std::exp differs between libraries.
double portable_exp(double x) noexcept {
  constexpr double kPastFloats = 200;
  constexpr double kLn2High = 0x1.62e42feep-1;  // Its small multiples are exact.
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  if (std::isnan(x)) return x;
  x = std::fmin(std::fmax(x, -kPastFloats), kPastFloats);
  const double power = std::round(x / kLn2High);
  const double rest = x - power * kLn2High - power * kLn2Low;
  double sum = 1;
  for (int term = 16; term > 0; --term) sum = 1 + sum * rest / term;
  return std::ldexp(sum, static_cast<int>(power));
}

class ElementMapSource final : public TensorSource {
 public:
  enum class Map : std::uint8_t { kSame, kAdd, kNegatedExp };

  ElementMapSource(SourcePtr source, Map map, float constant = 0)
      : TensorSource(DType::F32, source->shape()),
        source_(std::move(source)),
        map_(map),
        constant_(constant) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    const std::span values(reinterpret_cast<float*>(blocks.data()), blocks.size() / sizeof(float));
    reader.read_values(*source_, first, values);
    if (map_ == Map::kAdd) {
      for (float& value : values) value += constant_;
    } else if (map_ == Map::kNegatedExp) {
      for (float& value : values) value = static_cast<float>(-portable_exp(value));
    }
  }

  SourcePtr repacked(DType type) const override {
    return map_ == Map::kSame ? held_as(source_, type) : nullptr;
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("element map");
    fingerprinter.add_numbers(map_, std::bit_cast<std::uint32_t>(constant_));
    fingerprinter.add_source(*source_);
  }

  std::string place() const override { return source_->place(); }

 private:
  SourcePtr source_;
  Map map_;
  float constant_;
};

}  // namespace

SourcePtr as_floats(SourcePtr source) {
  if (source->type() == DType::F32) return source;
  return std::make_shared<ElementMapSource>(std::move(source), ElementMapSource::Map::kSame);
}

SourcePtr add(SourcePtr source, float constant) {
  return std::make_shared<ElementMapSource>(std::move(source), ElementMapSource::Map::kAdd,
                                            constant);
}

SourcePtr negated_exp(SourcePtr source) {
  return std::make_shared<ElementMapSource>(std::move(source), ElementMapSource::Map::kNegatedExp);
}

}  // namespace quantmill
