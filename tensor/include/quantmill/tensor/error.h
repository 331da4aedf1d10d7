// The one exception that quantmill throws on bad input.
#pragma once

#include <stdexcept>
#include <string_view>

namespace quantmill {

/// What went wrong, for programs. The numbers are also the C interface's status codes.
enum class ErrorCode {
  kInvalidArgument = 1,  ///< The call or the command line makes no sense.
  kIo = 2,               ///< The system refused to open, read or write.
  kWrongFormat = 3,      ///< The input is some other kind of file.
  kTruncated = 4,        ///< The input ends too early.
  kMalformed = 5,        ///< The input breaks the rules of its format.
  kUnsupported = 6,      ///< A version, flag or scheme that quantmill does not know.
  kUnknownType = 7,      ///< A type that is unknown, retired, or that the format cannot hold.
  kLimit = 8,            ///< The input is past a stated limit.
  kShardSet = 9,         ///< A shard is missing, or belongs to another model.
  kNotFound = 10,        ///< No such key or tensor.
  kTypeMismatch = 11,    ///< A value or tensor was asked for as a type that it is not.
  kBadShape = 12,        ///< A shape overflows, or its rows do not fit the type.
  kSizeMismatch = 13,    ///< The number of bytes or values does not fit the shape.
  kOutOfRange = 14,      ///< An index is out of range.
  kNotFinite = 15,       ///< A value is NaN or infinite.
  kValueTooLarge = 16,   ///< A value is too large for the type that should hold it.
  kRefused = 17,         ///< Possible, but it would lose data or quality unless forced.
  kInterrupted = 18,     ///< The caller asked to stop.
};

/// A code for programs and one line for people. Control characters in the message are escaped, so
/// it is safe to print even where it quotes a file.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string_view message);

  ErrorCode code() const noexcept { return code_; }

  /// The same error with "`place`: " before its message.
  Error within(std::string_view place) const;

 private:
  ErrorCode code_;
};

}  // namespace quantmill
