// Editing metadata, and reading its values from text. All of it is safe on untrusted text.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// Sets a key from text, where it stands or else at the end. An array is written as in JSON.
///
/// `type` is a name such as "u32", "string" or "f32[]", in any letter case. Without it a key keeps
/// its type, and a new one gets the type that runners expect of its name, or else that its text
/// suggests.
/// Throws kInvalidArgument, naming the key, if the type cannot hold the value exactly as meant.
void set_from_text(Metadata& metadata, std::string_view key, std::string_view text,
                   std::string_view type = {});

/// Applies llama-quantize's KEY=KIND:VALUE, where KIND is int, float, bool, str or a type's name.
/// The key moves to the end. An int or float keeps the width that the key had.
void apply_override(Metadata& metadata, std::string_view text);

/// A text file or pipe, without its byte-order mark and with LF line ends. Throws kIo, kLimit past
/// 16 MiB, and kWrongFormat for UTF-16 and binary data.
std::string read_text_file(const std::filesystem::path& path);

struct EditOptions {
  /// Where to write the edited model. If empty, its file, or just its first shard, is replaced.
  std::filesystem::path output = {};
  /// Whether `output` may exist.
  bool force = false;
  /// Files that values came from, which must not be replaced.
  std::vector<std::filesystem::path> other_inputs = {};
};

/// Plans to give `model` this metadata. Throws kInvalidArgument if its split keys differ.
Plan plan_edit(const Model& model, const Metadata& metadata, const EditOptions& options = {});

}  // namespace quantmill
