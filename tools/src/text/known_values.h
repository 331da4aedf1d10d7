// What both editing and verifying know of the tokenizer's keys.
#pragma once

#include <string_view>

#include "text/ascii.h"

namespace quantmill {

/// The NAME of each tokenizer.ggml.NAME_token_id that llama.cpp reads, in its spelling.
inline constexpr std::string_view kSpecialTokenNames =
    "bos eos eot eom unknown seperator padding mask fim_pre fim_suf fim_mid fim_pad fim_rep "
    "fim_sep prefix suffix middle";

/// Whether a chat template is one line without any markup. That leaves the name of a file, or of a
/// template that llama.cpp has built in.
inline bool is_bare_template(std::string_view text) {
  return trimmed(text).find_first_of("{<[#\n") == std::string_view::npos;
}

/// The built-in names, such as "chatml" and "mistral-v7", have no dot or slash.
inline bool is_path_for_template(std::string_view text) {
  text = trimmed(text);
  return is_bare_template(text) && !text.ends_with('.') &&
         text.find_first_of("./\\") != std::string_view::npos;
}

}  // namespace quantmill
