// Sizes as people write them. All of it is safe on untrusted text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace quantmill {

/// The bytes in "4096", "1.9G", "500 MB" or "2GiB", in any letter case. K, M, G and T are powers of
/// 1000, and Ki, Mi, Gi and Ti of 1024. Throws kInvalidArgument unless that is 1 to 2^63 - 1.
std::uint64_t parse_size(std::string_view text);

/// As in "512 B" and "4.92 GB", in powers of 1000.
std::string format_size(std::uint64_t bytes);

/// The shortest text without a space that parse_size() reads as just these bytes, as in "7.5GB" and
/// "8GiB"; or else as in "1234567bytes".
std::string exact_size(std::uint64_t bytes);

/// The bits per weight in "4.25". Throws kInvalidArgument unless that is a number.
double parse_bits(std::string_view text);

}  // namespace quantmill
