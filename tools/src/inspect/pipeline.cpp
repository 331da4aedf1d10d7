#include "inspect/pipeline.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

#include "quantmill/quant/parallel.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

using Consume = std::function<void(std::size_t, const TensorPart&)>;

/// A ring of batches. Any thread fills the next free one, or takes a consumer through a full one.
class Pipeline {
 public:
  Pipeline(std::span<const NamedTensor* const> tensors, std::size_t consumers,
           const Consume& consume)
      : left_(tensors), consumers_(consumers), consume_(consume) {
    for (const NamedTensor* tensor : tensors) total_bytes_ += tensor->byte_size();
  }

  void work(const ReadProgress& progress) noexcept {
    try {
      SourceReader reader;
      while (const std::optional<double> done = step(reader)) {
        if (progress) progress(*done);
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    changed_.notify_all();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// A batch is still in the core's cache when the thread that read it goes on to use it.
  static constexpr std::size_t kBatchBytes = 512 << 10;
  static constexpr std::size_t kBatches = 16;

  struct Part {
    const NamedTensor* tensor;
    std::uint64_t first;  ///< Of its values.
    std::span<std::byte> blocks;
    bool is_last;
  };

  struct Batch {
    Bytes buffer;
    std::vector<Part> parts;
    std::uint64_t end_byte = 0;  ///< In all tensors.
    bool is_read = false;
  };

  struct Consumer {
    std::uint64_t next = 0;  ///< The number of its next batch.
    bool is_busy = false;
  };

  Batch& batch(std::uint64_t number) { return ring_[number % kBatches]; }
  std::uint64_t slowest() const { return std::ranges::min(consumers_, {}, &Consumer::next).next; }

  /// The one that is furthest behind, of those that can go on.
  Consumer* ready_consumer() {
    Consumer* best = nullptr;
    for (Consumer& each : consumers_) {
      if (each.is_busy || each.next == planned_ || !batch(each.next).is_read) continue;
      if (best == nullptr || each.next < best->next) best = &each;
    }
    return best;
  }

  /// Does one task, and returns the part of all that is done; or nothing, at the end.
  std::optional<double> step(SourceReader& reader) {
    std::unique_lock lock(mutex_);
    Consumer* consumer = nullptr;
    const auto is_over = [&] { return failure_ || (left_.empty() && slowest() == planned_); };
    changed_.wait(lock, [&] {
      consumer = ready_consumer();
      return consumer != nullptr || is_over() ||
             (!left_.empty() && planned_ - slowest() < kBatches);
    });
    if (is_over()) return std::nullopt;

    if (consumer != nullptr) {
      const Batch& full = batch(consumer->next);
      consumer->is_busy = true;
      lock.unlock();
      for (const Part& part : full.parts)
        consume_(consumer - consumers_.data(), {part.tensor, part.blocks, part.is_last});
      lock.lock();
      *consumer = {consumer->next + 1};
      if (slowest() == consumer->next) done_bytes_ = full.end_byte;
    } else {
      Batch& next = plan_batch();
      lock.unlock();
      for (const Part& part : next.parts)
        stored(*part.tensor)->read(part.first, part.blocks, reader);
      lock.lock();
      next.is_read = true;
    }
    changed_.notify_one();
    return static_cast<double>(done_bytes_) / static_cast<double>(total_bytes_ + 1);
  }

  /// Cuts the next batch off the tensors, without reading them.
  Batch& plan_batch() {
    constexpr std::size_t kLeastRoom = 4096;
    Batch& next = batch(planned_);
    if (next.buffer.size() == 0) next.buffer = Bytes::allocate(kBatchBytes);
    next.parts.clear();
    next.is_read = false;
    for (std::span room = next.buffer.writable(); !left_.empty() && room.size() >= kLeastRoom;) {
      const DType type = left_.front()->type();
      const std::uint64_t rest = left_.front()->shape().elements() - first_;
      const std::uint64_t count =
          std::min<std::uint64_t>(rest, room.size() / block_bytes(type) * block_values(type));
      const std::uint64_t size = byte_size(type, count);
      next.parts.push_back({left_.front(), first_, room.first(size), count == rest});
      room =
          room.subspan((size + 63) / 64 * 64);  // Floats are read only to where they are aligned.
      planned_bytes_ += size;
      first_ = count == rest ? 0 : first_ + count;
      if (count == rest) left_ = left_.subspan(1);
    }
    next.end_byte = planned_bytes_;
    ++planned_;
    return next;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::span<const NamedTensor* const> left_;
  std::uint64_t first_ = 0;  ///< In the first of those.
  std::uint64_t planned_ = 0;
  std::uint64_t planned_bytes_ = 0;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::array<Batch, kBatches> ring_;
  std::vector<Consumer> consumers_;
  const Consume& consume_;
  std::exception_ptr failure_;
};

}  // namespace

void feed_in_order(std::span<const NamedTensor* const> tensors, std::size_t consumers,
                   const Consume& consume, int threads, const ReadProgress& progress) {
  if (consumers == 0) return;
  Pipeline pipeline(tensors, consumers, consume);
  const ReadProgress none;
  // Two that read keep up with the fastest hash.
  on_each_thread(std::min(thread_count(threads), static_cast<int>(consumers) + 2),
                 [&](bool is_caller) { pipeline.work(is_caller ? progress : none); });
  pipeline.rethrow();
}

}  // namespace quantmill
