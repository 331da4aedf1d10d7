// Words for what a file is, when it is not a GGUF file that can be read.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "quantmill/tensor/dtype.h"
#include "quantmill/tensor/error.h"

namespace quantmill {

/// The refusal of bytes that do not begin with GGUF's magic number.
Error refusal_of_format(std::span<const std::byte> bytes);

/// The refusal of a tensor type id that is not a live one.
Error refusal_of_type(std::uint32_t id);

/// A clause to add when a tensor of this live type does not fit its place, if a fork has another
/// type under the same id. Otherwise empty.
std::string_view collision_note(DType type) noexcept;

/// Whether the name is that of a piece of a file that was cut at arbitrary bytes.
bool is_raw_piece_name(std::string_view path) noexcept;

}  // namespace quantmill
