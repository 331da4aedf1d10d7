// Carrying out a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quantmill/os/file.h"
#include "quantmill/tools/plan.h"

namespace quantmill {

/// Parts of this process's work, from 0 to 1, by estimated cost.
struct Progress {
  double done = 0;
  double resumed = 0;  ///< The part of `done` that an interrupted run had left on disk.
};

/// Processes that run the same plan together over a shared file system.
class Team {
 public:
  virtual ~Team() = default;
  virtual std::size_t rank() const = 0;
  virtual std::size_t size() const = 0;
  /// Waits for all to call it, and returns each one's `message`, by rank.
  virtual std::vector<std::string> gather(const std::string& message) = 0;
  /// Opens a file of which the others write other parts. Any thread may call it.
  virtual std::unique_ptr<OpenFile> open(const std::filesystem::path& path) = 0;
};

struct RunOptions {
  /// As thread_count() takes it: zero or less means OMP_NUM_THREADS, or the cores that may be used.
  int threads = 0;
  /// Called often, and only on the calling thread. Returning false ends the run with kInterrupted.
  /// An exception ends it likewise, and passes through.
  std::function<bool(const Progress&)> progress = {};
  /// Null to work alone. If one member fails, run() throws in all of them.
  Team* team = nullptr;
};

/// What this process did. The bytes are tensor data.
struct RunResult {
  int threads = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t bytes_resumed = 0;
};

/// Writes the outputs, whose bytes depend on the plan alone, in flat memory. They get their names
/// only once all are whole and synced, and until then whatever had those names is untouched.
///
/// After an interruption or a failed write the partial files stay, the error says where, and a run
/// of the same plan goes on from them. After bad input nothing stays. Throws kRefused while another
/// run has one of the outputs.
RunResult run(const Plan& plan, const RunOptions& options = {});

}  // namespace quantmill
