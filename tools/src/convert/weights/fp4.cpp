#include "convert/weights/fp4.h"

#include <cstring>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

/// The eight codes in four bytes, one in the low bits of each byte.
std::uint64_t spread_fp4_codes(const std::byte* bytes) noexcept {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  std::uint64_t codes = word;
  codes = (codes | codes << 16) & 0x0000FFFF0000FFFF;
  codes = (codes | codes << 8) & 0x00FF00FF00FF00FF;
  return (codes | codes << 4) & 0x0F0F0F0F0F0F0F0F;
}

class Fp4Source final : public TensorSource {
 public:
  Fp4Source(DType type, const Shape& shape, SourcePtr codes, SourcePtr scales)
      : TensorSource(type, shape), codes_(std::move(codes)), scales_(std::move(scales)) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    if (type() == DType::MXFP4) return read_as<DType::MXFP4, 32>(first, blocks, reader);
    read_as<DType::NVFP4, 16>(first, blocks, reader);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("fp4");
    fingerprinter.add_source(*codes_);
    fingerprinter.add_source(*scales_);
  }

  std::string place() const override { return codes_->place(); }

 private:
  /// A block has its scales first. Then byte j of each group holds codes j and j + kGroup / 2.
  template <DType kType, std::size_t kGroup>
  void read_as(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const {
    constexpr std::size_t kBytes = block_bytes(kType);
    constexpr std::size_t kScales = block_values(kType) / kGroup;
    constexpr std::byte kSign{kType == DType::NVFP4 ? 0x80 : 0};
    const std::size_t groups = blocks.size() / kBytes * kScales;
    const SourceReader::Scratch codes(reader, groups * kGroup / 2);
    const SourceReader::Scratch scales(reader, groups);
    codes_->read(first / 2, codes.span(), reader);
    scales_->read(first / kGroup, scales.span(), reader);
    const std::byte* from = codes.span().data();
    const std::byte* scale = scales.span().data();
    bool has_nan = false;
    for (std::size_t group = 0; group < groups; ++group, from += kGroup / 2) {
      std::byte* block = blocks.data() + group / kScales * kBytes;
      has_nan |= (scale[group] | kSign) == std::byte{0xFF};
      // GGUF's scales have no sign, so the codes take it.
      const std::uint64_t signs = (scale[group] & kSign) == std::byte{0} ? 0 : 0x8888888888888888;
      block[group % kScales] = scale[group] & ~kSign;
      for (std::size_t j = 0; j < kGroup / 2; j += 8) {
        const std::uint64_t bytes =
            (spread_fp4_codes(from + j / 2) | spread_fp4_codes(from + j / 2 + kGroup / 4) << 4) ^
            signs;
        std::memcpy(block + kScales + group % kScales * kGroup / 2 + j, &bytes, sizeof bytes);
      }
    }
    if (has_nan)
      throw Error(ErrorCode::kNotFinite, scales_->place() + " holds a scale that is NaN");
  }

  SourcePtr codes_;
  SourcePtr scales_;
};

}  // namespace

SourcePtr fp4_blocks(DType type, const Shape& shape, SourcePtr codes, SourcePtr scales) {
  return std::make_shared<Fp4Source>(type, shape, std::move(codes), std::move(scales));
}

}  // namespace quantmill
