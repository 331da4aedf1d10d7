#include <algorithm>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

class ScaledSource final : public TensorSource {
 public:
  ScaledSource(SourcePtr values, SourcePtr factors)
      : TensorSource(DType::F32, values->shape()),
        values_(std::move(values)),
        factors_(std::move(factors)) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    std::span values(reinterpret_cast<float*>(blocks.data()), blocks.size() / sizeof(float));
    if (values.empty()) return;
    reader.read_values(*values_, first, values);
    const std::uint64_t run = shape().elements() / factors_->shape().elements();
    const std::uint64_t count = (first + values.size() - 1) / run - first / run + 1;
    const SourceReader::Scratch factors(reader, count * sizeof(float));
    reader.read_values(*factors_, first / run, factors.span<float>());
    for (const float factor : factors.span<float>()) {
      const std::size_t size = std::min<std::uint64_t>(values.size(), run - first % run);
      for (float& value : values.first(size)) value *= factor;
      values = values.subspan(size);
      first += size;
    }
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("scaled");
    fingerprinter.add_source(*values_);
    fingerprinter.add_source(*factors_);
  }

  std::string place() const override { return values_->place(); }

 private:
  SourcePtr values_;
  SourcePtr factors_;
};

}  // namespace

SourcePtr scaled(SourcePtr values, SourcePtr factors) {
  const std::uint64_t count = factors->shape().elements();
  if (count == 0 || values->shape().rows() % count != 0) {
    throw Error(ErrorCode::kSizeMismatch, values->place() + ": its scale does not fit it");
  }
  return std::make_shared<ScaledSource>(std::move(values), std::move(factors));
}

}  // namespace quantmill
