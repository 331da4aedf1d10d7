#include "convert/weights/unpacked.h"

#include <algorithm>
#include <cstring>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

constexpr std::uint64_t kPackedWordBits = 32;

/// Turns fields into signed codes. It is passed by value, so that loops over bytes vectorise.
struct FieldCoder {
  std::uint8_t added;
  std::uint8_t mask;
  std::uint8_t half;

  std::uint8_t operator()(std::uint32_t field) const noexcept {
    return static_cast<std::uint8_t>(((field + added) & mask) - half);
  }
};

/// Eight fields fill `kBits` bytes.
template <unsigned kBits>
void unpack_eights(const std::uint8_t* __restrict bytes, std::size_t eights, FieldCoder coder,
                   std::uint8_t* __restrict codes) {
  if constexpr (8 % kBits == 0) {
    constexpr unsigned kPerByte = 8 / kBits;
    for (std::size_t i = 0; i < eights * kBits; ++i) {
      for (unsigned j = 0; j < kPerByte; ++j)
        codes[i * kPerByte + j] = coder(bytes[i] >> j * kBits);
    }
  } else {
    for (std::size_t i = 0; i < eights; ++i) {
      std::uint64_t fields = 0;
      for (unsigned j = 0; j < kBits; ++j) fields |= std::uint64_t{bytes[i * kBits + j]} << j * 8;
      for (unsigned j = 0; j < 8; ++j) {
        codes[i * 8 + j] = coder(static_cast<std::uint32_t>(fields >> j * kBits));
      }
    }
  }
}

class UnpackedSource final : public TensorSource {
 public:
  UnpackedSource(SourcePtr words, const Shape& matrix, const BitPacking& packing)
      : TensorSource(DType::I8, matrix),
        words_(std::move(words)),
        packing_(packing),
        coder_{packing.less_one && kPackedWordBits % packing.bits != 0,
               static_cast<std::uint8_t>((1U << packing.bits) - 1),
               static_cast<std::uint8_t>(1U << (packing.bits - 1))} {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    if (blocks.empty()) return;
    const std::span codes(reinterpret_cast<std::uint8_t*>(blocks.data()), blocks.size());
    const std::uint64_t length = shape().row_length();
    const std::uint64_t last = first + codes.size() - 1;
    // In columns, a row that is cut short shares its words with whole ones.
    const bool cut =
        packing_.along == BitPacking::Along::kColumns && first / length != last / length;
    const std::uint64_t first_word = bit_of(cut ? first - first % length : first) / kPackedWordBits;
    const std::uint64_t end_word = end_of_words(cut ? last - last % length + length - 1 : last);
    const SourceReader::Scratch words(reader, (end_word - first_word) * sizeof(std::uint32_t));
    words_->read(first_word, words.span(), reader);
    if (packing_.less_one && coder_.added == 0) {
      const std::uint32_t ones = ~std::uint32_t{0} / coder_.mask;
      for (std::uint32_t& word : words.span<std::uint32_t>()) word += ones;
    }
    for (std::size_t done = 0; done < codes.size();) {
      const std::size_t count =
          std::min<std::uint64_t>(codes.size() - done, length - (first + done) % length);
      const std::uint64_t bit = bit_of(first + done) - first_word * kPackedWordBits;
      if (packing_.along == BitPacking::Along::kRows) {
        unpack_row(words.span<std::uint8_t>().data(), bit, codes.subspan(done, count));
      } else {
        unpack_across(&words.span<std::uint32_t>()[bit / kPackedWordBits], bit % kPackedWordBits,
                      codes.subspan(done, count));
      }
      done += count;
    }
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("unpacked");
    fingerprinter.add_numbers(packing_.bits, packing_.along, packing_.less_one);
    fingerprinter.add_source(*words_);
  }

  std::string place() const override { return words_->place(); }

 private:
  /// Where a value's field starts among all bits of the words.
  std::uint64_t bit_of(std::uint64_t value) const noexcept {
    const std::uint64_t row = value / shape().row_length();
    const std::uint64_t column = value % shape().row_length();
    const std::uint64_t row_bits = words_->shape().row_length() * kPackedWordBits;
    if (packing_.along == BitPacking::Along::kRows) return row * row_bits + column * packing_.bits;
    const std::uint64_t down = row * packing_.bits;
    return down / kPackedWordBits * row_bits + column * kPackedWordBits + down % kPackedWordBits;
  }

  /// One past the last word that holds a part of a value's field.
  std::uint64_t end_of_words(std::uint64_t value) const noexcept {
    const std::uint64_t bit = bit_of(value);
    const std::uint64_t end = bit / kPackedWordBits + 1;
    if (bit % kPackedWordBits + packing_.bits <= kPackedWordBits) return end;
    return end + (packing_.along == BitPacking::Along::kRows ? 1 : words_->shape().row_length());
  }

  void unpack_row(const std::uint8_t* bytes, std::uint64_t bit,
                  std::span<std::uint8_t> codes) const {
    constexpr std::array kKernels{unpack_eights<1>, unpack_eights<2>, unpack_eights<3>,
                                  unpack_eights<4>, unpack_eights<5>, unpack_eights<6>,
                                  unpack_eights<7>, unpack_eights<8>};
    while (!codes.empty()) {
      const std::size_t count = bit % 8 == 0 && codes.size() >= 8 ? codes.size() / 8 * 8 : 1;
      if (count > 1) {
        kKernels[packing_.bits - 1](bytes + bit / 8, count / 8, coder_, codes.data());
      } else {
        const std::uint32_t next = bit % 8 + packing_.bits > 8 ? bytes[bit / 8 + 1] : 0;
        codes.front() = coder_((next << 8 | bytes[bit / 8]) >> bit % 8);
      }
      bit += count * packing_.bits;
      codes = codes.subspan(count);
    }
  }

  void unpack_across(const std::uint32_t* __restrict words, std::uint64_t bit,
                     std::span<std::uint8_t> codes) const {
    const FieldCoder coder = coder_;
    const auto shift = static_cast<std::uint32_t>(bit);
    if (bit + packing_.bits <= kPackedWordBits) {
      for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = coder(words[i] >> shift);
      return;
    }
    const std::uint32_t* next = words + words_->shape().row_length();
    for (std::size_t i = 0; i < codes.size(); ++i) {
      codes[i] = coder(words[i] >> shift | next[i] << (kPackedWordBits - shift));
    }
  }

  SourcePtr words_;
  BitPacking packing_;
  FieldCoder coder_;
};

}  // namespace

Shape BitPacking::words_for(const Shape& matrix) const {
  const auto words = [&](std::uint64_t fields) {
    return fields / kPackedWordBits * bits +
           (fields % kPackedWordBits * bits + kPackedWordBits - 1) / kPackedWordBits;
  };
  return along == Along::kRows ? Shape{matrix[0], words(matrix[1])}
                               : Shape{words(matrix[0]), matrix[1]};
}

SourcePtr unpacked(SourcePtr words, const Shape& matrix, const BitPacking& packing) {
  return std::make_shared<UnpackedSource>(std::move(words), matrix, packing);
}

}  // namespace quantmill
