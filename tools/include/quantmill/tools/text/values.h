// Metadata values as people write them. All of it is safe on untrusted text.
#pragma once

#include <string_view>

#include "quantmill/gguf/metadata.h"

namespace quantmill {

/// Sets a key from text, where it stands or else at the end. An array is written as in JSON.
///
/// `type` is a name such as "u32", "string" or "f32[]", in any letter case. Without it a key keeps
/// its type, and a new one gets the type that runners expect of its name, or else that its text
/// suggests.
/// Throws kInvalidArgument, naming the key, if the type cannot hold the value exactly as meant,
/// if the key or the text is not UTF-8, and for a chat template that is only white space or a
/// file's name.
void set_from_text(Metadata& metadata, std::string_view key, std::string_view text,
                   std::string_view type = {});

/// Applies llama-quantize's KEY=KIND:VALUE, where KIND is int, float, bool, str or a type's name.
/// The key moves to the end. An int or float keeps the width that the key had.
void apply_override(Metadata& metadata, std::string_view text);

}  // namespace quantmill
