// A program's standard streams. The libraries themselves never print.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace quantmill {

enum class Stream : std::uint8_t { kOutput, kError };

/// Fills the place of each standard stream that is closed, so that no file can take it. Writing to
/// such a stream still fails. On Windows it has the streams pass bytes as they are, without CRLF.
void reserve_standard_streams() noexcept;

/// From now on, whatever is printed on either stream is dropped.
void silence_standard_streams() noexcept;

/// Prints if it can: a stream that is closed, full or a pipe with no reader ends nothing. A signal
/// handler may call it, as it passes by the buffers of <cstdio>. Of a terminal's escapes, only
/// "\x1b[K" works on every system.
void write_to_stream(Stream stream, std::string_view text) noexcept;

bool is_terminal(Stream stream) noexcept;

/// How many characters fit on a line just now. Empty unless it is a terminal that says so.
std::optional<int> terminal_columns(Stream stream) noexcept;

}  // namespace quantmill
