#include "quantmill/exchange/npy.h"

#include <fmt/core.h>

#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

/// The letter for the type's kind in NumPy's array protocol, or NUL.
char numpy_kind(DType type) noexcept {
  using enum DType;
  if (type == F16 || type == F32 || type == F64) return 'f';
  if (type == I8 || type == I16 || type == I32 || type == I64) return 'i';
  if (type == U8 || type == U16 || type == U32 || type == U64) return 'u';
  if (type == Bool) return 'b';
  if (type == Complex64 || type == Complex128) return 'c';
  return '\0';
}

}  // namespace

bool is_numpy_type(DType type) noexcept { return numpy_kind(type) != '\0'; }

std::string npy_header(DType type, const Shape& shape) {
  if (!is_numpy_type(type)) {
    throw Error(ErrorCode::kUnknownType,
                fmt::format("a .npy file cannot hold {}", type_name(type)));
  }
  using namespace std::string_view_literals;
  constexpr std::string_view kStart = "\x93NUMPY\x01\x00"sv;
  constexpr std::size_t kAlignment = 64;

  std::string dims;
  for (const std::uint64_t dim : shape.dims()) dims += fmt::format("{},", dim);
  std::string text = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}",
                                 numpy_kind(type), block_bytes(type), dims);
  const std::size_t unpadded = kStart.size() + sizeof(std::uint16_t) + text.size() + 1;
  text.append(-unpadded % kAlignment, ' ').push_back('\n');
  return fmt::format("{}{}{}{}", kStart, static_cast<char>(text.size() & 0xFF),
                     static_cast<char>(text.size() >> 8), text);
}

}  // namespace quantmill
