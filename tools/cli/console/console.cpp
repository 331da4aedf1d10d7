#include "console/console.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <new>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "quantmill/os/io_error.h"
#include "quantmill/os/signals.h"
#include "quantmill/os/streams.h"
#include "quantmill/quant/isa.h"
#include "quantmill/tensor/text.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

/// The names of the C interface's codes, less "QM_".
std::string_view code_name(ErrorCode code) {
  switch (code) {
      // clang-format off
    case ErrorCode::kInvalidArgument: return "INVALID_ARGUMENT";
    case ErrorCode::kIo:              return "IO";
    case ErrorCode::kWrongFormat:     return "WRONG_FORMAT";
    case ErrorCode::kTruncated:       return "TRUNCATED";
    case ErrorCode::kMalformed:       return "MALFORMED";
    case ErrorCode::kUnsupported:     return "UNSUPPORTED";
    case ErrorCode::kUnknownType:     return "UNKNOWN_TYPE";
    case ErrorCode::kLimit:           return "LIMIT";
    case ErrorCode::kShardSet:        return "SHARD_SET";
    case ErrorCode::kNotFound:        return "NOT_FOUND";
    case ErrorCode::kTypeMismatch:    return "TYPE_MISMATCH";
    case ErrorCode::kBadShape:        return "BAD_SHAPE";
    case ErrorCode::kSizeMismatch:    return "SIZE_MISMATCH";
    case ErrorCode::kOutOfRange:      return "OUT_OF_RANGE";
    case ErrorCode::kNotFinite:       return "NOT_FINITE";
    case ErrorCode::kValueTooLarge:   return "VALUE_TOO_LARGE";
    case ErrorCode::kRefused:         return "REFUSED";
    case ErrorCode::kInterrupted:     return "INTERRUPTED";
      // clang-format on
  }
  return "INTERNAL";
}

/// What is printed of a failure where nothing can be allocated any more.
struct LastWords {
  std::string line;
  std::string event;
  std::string object;
};

struct Console {
  ConsoleMode mode;
  Json result = Json::object();
  std::optional<Json> first_error;
  std::vector<std::string> warnings;
  std::array<LastWords, 4> last_words;  ///< By SuddenEnd.
  std::atomic<bool> is_closed = false;
};

/// It is never destroyed, since handlers use it up to the last moment.
Console& console() {
  static auto* const kConsole = new Console;
  return *kConsole;
}

Json failure_json(std::string_view code, std::string_view message) {
  return {{"code", code}, {"message", printable(message)}};
}

bool prints_events() { return console().mode.progress == ProgressForm::kJson; }

std::string error_line(const Json& error) {
  return fmt::format("quantmill: {}\n", error["message"].get<std::string>());
}

Json isa_json() {
  try {
    return active_isa();
  } catch (const Error&) {
    return {};  // QUANTMILL_ISA names none, which only a command that computes minds.
  }
}

std::string object_text(const std::optional<Json>& error, Json result) {
  Json whole = {{"version", QUANTMILL_VERSION}, {"isa", isa_json()}};
  if (error) whole["error"] = *error;
  move_members(whole, std::move(result));
  return json_text(whole);
}

void note_error(Json error) {
  write_to_stream(Stream::kError, prints_events() ? event_line("error", error) : error_line(error));
  if (!console().first_error) console().first_error = std::move(error);
}

/// Of the exception that is being handled. Running out of memory passes through.
void note_exception() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::filesystem::filesystem_error& error) {
    print_error(io_error(error.path1(), "use it", error.code().default_error_condition().value()));
  } catch (const std::exception& error) {
    note_error(failure_json("INTERNAL", error.what()));
  } catch (...) {
    note_error(failure_json("INTERNAL", "an internal error"));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): console() allocates only before this is installed.
void report_sudden_end(SuddenEnd cause) noexcept {
  if (console().is_closed.exchange(true)) return;
  const LastWords& words = console().last_words[static_cast<std::size_t>(cause)];
  write_to_stream(Stream::kError, prints_events() ? words.event : words.line);
  if (console().mode.json) write_to_stream(Stream::kOutput, words.object);
}

/// OpenMP and the BLAS call exit() when they cannot start a thread or get a buffer.
void on_exit_call() {
  report_sudden_end(errno == ENOMEM ? SuddenEnd::kOutOfMemory : SuddenEnd::kAborted);
}

/// Memory may run out where no exception can leave, as in a destructor or a library's thread.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr failure = std::current_exception())
      std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    report_sudden_end(SuddenEnd::kOutOfMemory);
    std::_Exit(1);
  } catch (const std::exception& error) {
    note_error(failure_json("INTERNAL", error.what()));
  }
  std::abort();
}

}  // namespace

const ConsoleMode& console_mode() { return console().mode; }

void open_console(const ConsoleMode& mode) {
  const auto words = [](std::string_view code, std::string_view message) {
    const Json error = failure_json(code, message);
    return LastWords{error_line(error), event_line("error", error),
                     object_text(error, {{"warnings", Json::array()}})};
  };
  set_console_mode(mode);
  console().last_words = {
      words(code_name(ErrorCode::kInterrupted), "interrupted"),
      words(code_name(ErrorCode::kIo), "an input file shrank or failed while it was read"),
      words("OUT_OF_MEMORY", "out of memory"), words("INTERNAL", "the program was aborted")};
  catch_signals(report_sudden_end);
  std::set_terminate(on_terminate);
  std::atexit(on_exit_call);
}

void set_console_mode(const ConsoleMode& mode) { console().mode = mode; }

void print_json(Json object) { console().result = std::move(object); }

Json error_json(const Error& error) { return failure_json(code_name(error.code()), error.what()); }

void print_warning(std::string_view text) {
  const std::string& line = console().warnings.emplace_back(printable(text));
  if (console().mode.quiet) return;
  write_to_stream(Stream::kError, prints_events() ? event_line("warning", {{"message", line}})
                                                  : fmt::format("warning: {}\n", line));
}

void print_error(const Error& error) { note_error(error_json(error)); }

int close_console() {
  Console& all = console();
  std::string text;
  if (all.mode.json && !all.is_closed) {
    Json result = std::exchange(all.result, Json::object());
    if (!result.contains("warnings")) result["warnings"] = all.warnings;
    text = object_text(all.first_error, std::move(result));
    defer_stop_signals();  // Half an object is of no use.
  }
  if (!all.is_closed.exchange(true)) std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error(ErrorCode::kIo, fmt::format("cannot write to standard output: {}",
                                            std::generic_category().message(errno)));
  }
  return all.first_error ? 1 : 0;
}

int report_failure() noexcept {
  try {
    // What ended the command matters more than what it went on after.
    console().first_error.reset();
    note_exception();
    close_console();
  } catch (const std::bad_alloc&) {
    report_sudden_end(SuddenEnd::kOutOfMemory);
  } catch (...) {
    // Standard output takes nothing, and standard error has the cause.
    console().is_closed = true;
  }
  return 1;
}

}  // namespace quantmill::cli
