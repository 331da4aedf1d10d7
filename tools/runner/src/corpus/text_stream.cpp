#include "corpus/text_stream.h"

#include <cerrno>
#include <utility>

#include "quantmill/os/io_error.h"
#include "text/plain_text.h"
#include "text/utf8.h"

namespace quantmill {
namespace {

bool continues_character(int byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

TextStream::TextStream(std::filesystem::path path)
    : path_(std::move(path)), stream_(path_, std::ios::binary) {
  if (!stream_) throw io_error(path_, "open", errno);
}

bool TextStream::append_to(std::string& text) {
  std::string bytes(std::size_t{1} << 14, '\0');
  stream_.read(bytes.data(), std::ssize(bytes));
  bytes.resize(stream_.gcount());
  // Neither a character nor a CRLF is cut in two.
  for (int i = 0; i < 3 && continues_character(stream_.peek()); ++i) {
    bytes += static_cast<char>(stream_.get());
  }
  if (bytes.ends_with('\r') && stream_.peek() == '\n') bytes += static_cast<char>(stream_.get());
  if (stream_.bad()) throw io_error(path_, "read", errno);
  if (bytes.empty()) return false;

  const std::string piece = plain_text(bytes, path_, std::exchange(is_at_start_, false));
  require_utf8(piece, path_.string(), line_, column_);
  for (const char byte : piece) {
    line_ += byte == '\n' ? 1 : 0;
    column_ = byte == '\n' ? 1 : column_ + (continues_character(byte) ? 0 : 1);
  }
  text += piece;
  return true;
}

}  // namespace quantmill
