#include "quantmill/os/file.h"

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>

#include "os/descriptor.h"

namespace quantmill {
namespace {

/// Starting write-back after every piece costs a tenth of the time of a copy; at this step,
/// nothing.
constexpr std::uint64_t kWriteBackBytes = 16 << 20;
constexpr std::uint64_t kFlushBytes = 64 << 20;

}  // namespace

struct SystemFile::State {
  State(std::filesystem::path path, Mode mode) : file(std::move(path), mode) {}

  /// Syncs on another thread, unless that is still at it. Write-back alone leaves data in the cache
  /// of a drive or of a virtual machine's host, and emptying that at the end took a fifth of a run.
  void start_flush() {
    const std::lock_guard lock(flush_mutex);
    if (flush.valid()) {
      if (flush.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return;
      flush.get();
    }
    flush = std::async([this] { file.flush(); });
  }

  Descriptor file;
  std::atomic<std::uint64_t> written = 0;
  std::mutex flush_mutex;
  std::future<void> flush;
};

SystemFile::SystemFile(std::filesystem::path path, Mode mode)
    : state_(std::make_unique<State>(std::move(path), mode)) {}

SystemFile::~SystemFile() {
  if (state_->flush.valid()) state_->flush.wait();
}

bool SystemFile::read(std::uint64_t offset, std::span<std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const std::size_t count = state_->file.read_some(offset + done, bytes.subspan(done));
    if (count == 0) return false;
    done += count;
  }
  return true;
}

void SystemFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  const std::uint64_t size = bytes.size();
  for (std::size_t done = 0; done < size;) {
    done += state_->file.write_some(offset + done, bytes.subspan(done));
  }
  const std::uint64_t before = state_->written.fetch_add(size);
  // The output then cycles through a few pages: it does not push the source out of the cache, and a
  // virtual machine need not ask its host for fresh memory, which took three quarters of the time
  // of a copy.
  if (before % kWriteBackBytes + size >= kWriteBackBytes) state_->file.start_write_back();
  if (before % kFlushBytes + size >= kFlushBytes) state_->start_flush();
}

void SystemFile::sync() {
  // The system reports a failed write-back only once, and may have told the flush.
  const std::lock_guard lock(state_->flush_mutex);
  if (state_->flush.valid()) state_->flush.get();
  state_->file.sync();
}

void SystemFile::reserve(std::uint64_t bytes) { state_->file.reserve(bytes); }

SystemFile::Lock SystemFile::try_lock() { return state_->file.try_lock(); }

void SystemFile::copy_access(const std::filesystem::path& model) {
  state_->file.copy_access(model);
}

bool SystemFile::is_at(const std::filesystem::path& path) const {
  const auto other = FileStamp::of(path);
  return other && other->same_file(state_->file.status().stamp);
}

}  // namespace quantmill
