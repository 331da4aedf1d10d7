// The writing side: where every byte of a GGUF file goes. Nothing here touches the disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/metadata.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {

inline constexpr std::string_view kAlignmentKey = "general.alignment";

/// What a file's table says of a tensor.
struct TensorSpec {
  std::string name;
  DType type = DType::F32;
  Shape shape;
};

/// A little-endian file of version 3. Every byte outside the header and the tensors is zero.
struct FileLayout {
  std::vector<std::byte> header;       ///< The start of the file, without the padding after it.
  std::vector<std::uint64_t> offsets;  ///< Of each tensor, from the start of the file.
  std::uint64_t file_bytes = 0;        ///< With the last tensor's padding.
};

/// `general.alignment`, or 32 without it. Throws kMalformed unless it is an integer below 2^32 that
/// is a multiple of 8 or a power of two.
std::uint64_t alignment_of(const Metadata& metadata);

/// Lays out one file, with the tensors in this order and aligned as the metadata says. Types, ranks
/// and names are kept even where llama.cpp refuses them: see llama_cpp_objections(). Throws for
/// what Model could not read back: kUnknownType, kBadShape, kLimit, and kMalformed for a repeated
/// name.
FileLayout lay_out(const Metadata& metadata, std::span<const TensorSpec> tensors);

}  // namespace quantmill
