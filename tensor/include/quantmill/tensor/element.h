// The C++ type of each plain element type.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// The bits of an F16, BF16 or FP8 element, for which C++ has no type. cast() gives their value.
template <DType kType>
struct FloatBits {
  std::conditional_t<block_bytes(kType) == 2, std::uint16_t, std::uint8_t> bits;

  bool operator==(const FloatBits&) const = default;
};

/// A Bool element. It is no `bool`, since a file may hold any byte there; all but 0 count as true.
enum class BoolByte : std::uint8_t { kFalse, kTrue };

// clang-format off
#define QUANTMILL_ELEMENTS(X)                   \
  X(F32,         float)                         \
  X(F64,         double)                        \
  X(F16,         FloatBits<DType::F16>)         \
  X(BF16,        FloatBits<DType::BF16>)        \
  X(F8_E4M3,     FloatBits<DType::F8_E4M3>)     \
  X(F8_E5M2,     FloatBits<DType::F8_E5M2>)     \
  X(F8_E4M3FNUZ, FloatBits<DType::F8_E4M3FNUZ>) \
  X(F8_E5M2FNUZ, FloatBits<DType::F8_E5M2FNUZ>) \
  X(F8_E8M0,     FloatBits<DType::F8_E8M0>)     \
  X(I8,          std::int8_t)                   \
  X(I16,         std::int16_t)                  \
  X(I32,         std::int32_t)                  \
  X(I64,         std::int64_t)                  \
  X(U8,          std::uint8_t)                  \
  X(U16,         std::uint16_t)                 \
  X(U32,         std::uint32_t)                 \
  X(U64,         std::uint64_t)                 \
  X(Bool,        BoolByte)                      \
  X(Complex64,   std::complex<float>)           \
  X(Complex128,  std::complex<double>)
// clang-format on

/// `ElementType<T>::value` is the element type that the C++ type T stores.
template <class T>
struct ElementType;

#define QUANTMILL_ENTRY(name, ...) \
  template <>                      \
  struct ElementType<__VA_ARGS__> : std::integral_constant<DType, DType::name> {};
QUANTMILL_ELEMENTS(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY

template <class T>
concept Element = requires {
  ElementType<T>::value;
};

}  // namespace quantmill
