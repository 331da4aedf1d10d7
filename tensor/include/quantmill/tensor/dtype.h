// The element types: their names, ids and sizes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// The one list of GGUF's types: X(name, GGUF id, values per block, bytes per block, kind, rounding,
// encoding cost). Look-ups, kernel tables, help texts, tests and benchmarks all derive from it.
// clang-format off
#define QUANTMILL_GGUF_TYPES(X)                          \
  X(F32,      0,   1,   4, kFloat,       kAlone,    0.2) \
  X(F16,      1,   1,   2, kFloat,       kAlone,    0.2) \
  X(Q4_0,     2,  32,  18, kWeights,     kFedBack,  1.3) \
  X(Q4_1,     3,  32,  20, kWeights,     kFedBack,  1.3) \
  X(Q5_0,     6,  32,  22, kWeights,     kFedBack,  1.3) \
  X(Q5_1,     7,  32,  24, kWeights,     kFedBack,  1.3) \
  X(Q8_0,     8,  32,  34, kWeights,     kFedBack,  0.6) \
  X(Q8_1,     9,  32,  36, kActivations, kAlone,    0.6) \
  X(Q2_K,    10, 256,  84, kWeights,     kFedBack,  1.3) \
  X(Q3_K,    11, 256, 110, kWeights,     kFedBack,  1.3) \
  X(Q4_K,    12, 256, 144, kWeights,     kFedBack,  1.3) \
  X(Q5_K,    13, 256, 176, kWeights,     kFedBack,  1.3) \
  X(Q6_K,    14, 256, 210, kWeights,     kFedBack,  1.3) \
  X(Q8_K,    15, 256, 292, kActivations, kAlone,    0.6) \
  X(IQ2_XXS, 16, 256,  66, kWeights,     kCodebook, 5.0) \
  X(IQ2_XS,  17, 256,  74, kWeights,     kCodebook, 5.0) \
  X(IQ3_XXS, 18, 256,  98, kWeights,     kCodebook, 5.0) \
  X(IQ1_S,   19, 256,  50, kWeights,     kCodebook, 9.0) \
  X(IQ4_NL,  20,  32,  18, kWeights,     kFedBack,  1.3) \
  X(IQ3_S,   21, 256, 110, kWeights,     kCodebook, 5.0) \
  X(IQ2_S,   22, 256,  82, kWeights,     kCodebook, 5.0) \
  X(IQ4_XS,  23, 256, 136, kWeights,     kFedBack,  1.3) \
  X(I8,      24,   1,   1, kInteger,     kAlone,    0.2) \
  X(I16,     25,   1,   2, kInteger,     kAlone,    0.2) \
  X(I32,     26,   1,   4, kInteger,     kAlone,    0.2) \
  X(I64,     27,   1,   8, kInteger,     kAlone,    0.2) \
  X(F64,     28,   1,   8, kFloat,       kAlone,    0.2) \
  X(IQ1_M,   29, 256,  56, kWeights,     kCodebook, 9.0) \
  X(BF16,    30,   1,   2, kFloat,       kAlone,    0.2) \
  X(TQ1_0,   34, 256,  54, kWeights,     kAlone,    1.3) \
  X(TQ2_0,   35, 256,  66, kWeights,     kAlone,    1.3) \
  X(MXFP4,   39,  32,  17, kWeights,     kFedBack,  1.3) \
  X(NVFP4,   40,  64,  36, kWeights,     kAlone,    1.3) \
  X(Q1_0,    41, 128,  18, kWeights,     kAlone,    1.3) \
  X(Q2_0,    42,  64,  18, kWeights,     kAlone,    1.3) \
  X(F8_E4M3, 43,   1,   1, kFloat,       kAlone,    0.2)

// The types that other formats have and GGUF lacks. Their ids are quantmill's own, and no file
// holds them.
#define QUANTMILL_OTHER_TYPES(X)                               \
  X(U8,          1024,   1,   1, kInteger,     kAlone,    0.2) \
  X(U16,         1025,   1,   2, kInteger,     kAlone,    0.2) \
  X(U32,         1026,   1,   4, kInteger,     kAlone,    0.2) \
  X(U64,         1027,   1,   8, kInteger,     kAlone,    0.2) \
  X(Bool,        1028,   1,   1, kInteger,     kAlone,    0.2) \
  X(Complex128,  1029,   1,  16, kComplex,     kAlone,    0.2) \
  X(F8_E5M2,     1031,   1,   1, kFloat,       kAlone,    0.2) \
  X(F8_E8M0,     1032,   1,   1, kFloat,       kAlone,    0.2) \
  X(F6_E2M3,     1033,   4,   3, kOpaque,      kAlone,    0.2) \
  X(F6_E3M2,     1034,   4,   3, kOpaque,      kAlone,    0.2) \
  X(F4,          1035,   2,   1, kOpaque,      kAlone,    0.2) \
  X(Complex64,   1036,   1,   8, kComplex,     kAlone,    0.2) \
  X(F8_E4M3FNUZ, 1037,   1,   1, kFloat,       kAlone,    0.2) \
  X(F8_E5M2FNUZ, 1038,   1,   1, kFloat,       kAlone,    0.2)
// clang-format on

namespace quantmill {

/// An element type. For GGUF's types the value is the GGUF id.
enum class DType : std::int32_t {
#define QUANTMILL_ENTRY(name, id, ...) name = (id),
  QUANTMILL_GGUF_TYPES(QUANTMILL_ENTRY) QUANTMILL_OTHER_TYPES(QUANTMILL_ENTRY)
#undef QUANTMILL_ENTRY
};

enum class TypeKind : std::uint8_t {
  kFloat,
  kInteger,
  kComplex,
  kWeights,      ///< Quantized blocks that a model's weights may have.
  kActivations,  ///< Quantized blocks that runners use only for activations.
  kOpaque,       ///< Packed below a byte; named, sized and copied, but not decoded.
};

/// How a type's encoder chooses its codes.
enum class Rounding : std::uint8_t {
  kAlone,     ///< Each value by itself.
  kFedBack,   ///< Each value in turn, so that later ones can make up for its error.
  kCodebook,  ///< The same for groups of values, each of which becomes one entry of a codebook.
};

struct TypeInfo {
  DType type;
  std::string_view name;
  std::size_t block_values;
  std::size_t block_bytes;
  TypeKind kind;
  Rounding rounding;
  double encoding_cost;
};

#define QUANTMILL_ENTRY(name, id, values, bytes, kind, rounding, cost) \
  TypeInfo{DType::name, #name, values, bytes, TypeKind::kind, Rounding::rounding, cost},
inline constexpr std::array kGgufTypes{QUANTMILL_GGUF_TYPES(QUANTMILL_ENTRY)};
inline constexpr std::array kAllTypes{QUANTMILL_GGUF_TYPES(QUANTMILL_ENTRY)
                                          QUANTMILL_OTHER_TYPES(QUANTMILL_ENTRY)};
#undef QUANTMILL_ENTRY

/// The place of `type` in kAllTypes, and in kGgufTypes if it is one of those.
constexpr std::size_t type_index(DType type) noexcept {
  std::size_t index = 0;
  while (kAllTypes[index].type != type) ++index;
  return index;
}

constexpr const TypeInfo& type_info(DType type) noexcept { return kAllTypes[type_index(type)]; }
constexpr std::string_view type_name(DType type) noexcept { return type_info(type).name; }
constexpr std::size_t block_values(DType type) noexcept { return type_info(type).block_values; }
constexpr std::size_t block_bytes(DType type) noexcept { return type_info(type).block_bytes; }
constexpr bool is_gguf_type(DType type) noexcept { return type_index(type) < kGgufTypes.size(); }

constexpr bool is_quantized(DType type) noexcept {
  const TypeKind kind = type_info(type).kind;
  return kind == TypeKind::kWeights || kind == TypeKind::kActivations;
}

/// Whether the type's encoder uses error feedback when it is given some.
constexpr bool takes_feedback(DType type) noexcept {
  return type_info(type).rounding != Rounding::kAlone;
}

/// Whether the type's encoder rounds a group of columns at once.
constexpr bool has_codebook(DType type) noexcept {
  return type_info(type).rounding == Rounding::kCodebook;
}

/// Rough nanoseconds that one core takes to encode a value.
constexpr double encoding_cost(DType type) noexcept { return type_info(type).encoding_cost; }

constexpr double bits_per_value(DType type) noexcept {
  return 8.0 * static_cast<double>(block_bytes(type)) / static_cast<double>(block_values(type));
}

/// The type with this GGUF id, if it is a live one. Safe on any number.
std::optional<DType> type_from_gguf_id(std::int64_t id) noexcept;

/// The type with this name, in any letter case.
std::optional<DType> type_from_name(std::string_view name) noexcept;

}  // namespace quantmill
