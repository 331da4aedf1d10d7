#include "numbers.h"

#include <fmt/core.h>

#include <cstring>
#include <limits>

#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/element.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The bytes that hold an element's real part.
template <class T>
constexpr std::size_t kRealBytes = sizeof(T);
template <class T>
constexpr std::size_t kRealBytes<std::complex<T>> = sizeof(T);

template <class T>
Number unpack_element(std::uint64_t bits) noexcept {
  if constexpr (std::is_same_v<T, BoolByte>) {
    return {bits != 0 ? 1U : 0U};
  } else if constexpr (std::is_unsigned_v<T>) {
    return {bits};
  } else if constexpr (std::is_integral_v<T>) {
    const bool negative = static_cast<T>(bits) < 0;
    return {negative ? static_cast<std::make_unsigned_t<T>>(-bits) : bits, 0, negative};
  } else {
    return float_format<ElementType<T>::value>().unpack(bits);
  }
}

/// The magnitude cut toward zero, or the largest that 64 bits hold. It is 0 for NaN.
std::uint64_t whole_magnitude(const Number& number) noexcept {
  constexpr std::uint64_t kLargest = std::numeric_limits<std::uint64_t>::max();
  if (number.kind == Number::Class::kInfinite) return kLargest;
  if (number.kind == Number::Class::kNan || number.magnitude == 0) return 0;
  if (number.exponent < 0) return number.exponent > -64 ? number.magnitude >> -number.exponent : 0;
  if (number.exponent > std::countl_zero(number.magnitude)) return kLargest;
  return number.magnitude << number.exponent;
}

template <class T>
std::uint64_t pack_element(const Number& number) noexcept {
  if constexpr (std::is_same_v<T, BoolByte>) {
    return number.magnitude != 0 || number.kind != Number::Class::kFinite ? 1 : 0;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr std::uint64_t kAbove = std::numeric_limits<T>::max();
    constexpr std::uint64_t kBelow = std::is_signed_v<T> ? kAbove + 1 : 0;
    const std::uint64_t magnitude = whole_magnitude(number);
    return number.negative ? -std::min(magnitude, kBelow) : std::min(magnitude, kAbove);
  } else {
    return float_format<ElementType<T>::value>().pack(number);
  }
}

template <class T>
void load_numbers(const std::byte* source, std::span<Number> numbers) noexcept {
  for (Number& number : numbers) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, source, kRealBytes<T>);
    number = unpack_element<T>(bits);
    source += sizeof(T);
  }
}

template <class T>
void store_numbers(std::span<const Number> numbers, std::byte* target) noexcept {
  for (const Number& number : numbers) {
    const std::array<std::uint64_t, 2> parts{pack_element<T>(number), 0};
    std::memcpy(target, parts.data(), sizeof(T));
    target += sizeof(T);
  }
}

template <class T>
constexpr NumberCodec kNumberCodec{load_numbers<T>, store_numbers<T>};

}  // namespace

void require_plain(DType type) {
  if (!is_plain(type)) {
    throw Error(
        ErrorCode::kTypeMismatch,
        fmt::format("{} is packed in blocks, so it has no elements of its own", type_name(type)));
  }
}

const NumberCodec& number_codec(DType type) {
  static constexpr auto kCodecs = [] {
    std::array<NumberCodec, kAllTypes.size()> codecs{};
#define QUANTMILL_ENTRY(name, ...) codecs[type_index(DType::name)] = kNumberCodec<__VA_ARGS__>;
    QUANTMILL_ELEMENTS(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY
    return codecs;
  }();
  require_plain(type);
  return kCodecs[type_index(type)];
}

}  // namespace quantmill
