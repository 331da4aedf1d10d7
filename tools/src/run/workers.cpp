#include "run/workers.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "quantmill/quant/parallel.h"
#include "run/fingerprint.h"
#include "run/piece_encoder.h"
#include "run/piece_store.h"

namespace quantmill {
namespace {

/// Hands out the pieces and adds up what became of them.
class Dispatcher {
 public:
  explicit Dispatcher(const Share& share) : share_(share) {
    for (Share rest = share; const std::optional<Piece> piece = rest.next();) {
      total_cost_ += piece->cost();
    }
  }

  /// Empty at the end, and after a failure.
  std::optional<Piece> take() {
    const std::lock_guard lock(mutex_);
    return failure_ ? std::nullopt : share_.next();
  }

  Progress finish(const Piece& piece, const RunResult& work) {
    const std::lock_guard lock(mutex_);
    result_.bytes_read += work.bytes_read;
    result_.bytes_written += work.bytes_written;
    result_.bytes_resumed += work.bytes_resumed;
    done_cost_ += piece.cost();
    if (work.bytes_written == 0) resumed_cost_ += piece.cost();
    return {std::min(1.0, done_cost_ / total_cost_), resumed_share()};
  }

  /// Not to be called while another thread may finish a piece.
  double resumed_share() const {
    return resumed_cost_ > 0 ? std::min(1.0, resumed_cost_ / total_cost_) : 0;
  }

  /// Keeps the current exception, unless there is an earlier one.
  void fail() {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }

  RunResult result() const {
    if (failure_) std::rethrow_exception(failure_);
    return result_;
  }

 private:
  std::mutex mutex_;
  Share share_;
  double total_cost_ = 0;
  double done_cost_ = 0;
  double resumed_cost_ = 0;
  RunResult result_;
  std::exception_ptr failure_;
};

class Worker {
 public:
  Worker(const Plan& plan, PieceStore& store) : store_(store), encoder_(plan) {}

  /// Brings the piece to every destination that lacks it.
  RunResult complete(const Piece& piece) {
    RunResult work;
    std::vector<const Encoding*> encodings;
    std::vector<std::vector<const Destination*>> destinations;
    for (const Encoding& encoding : piece.job->encodings) {
      std::vector<const Destination*> lacking;
      for (const Destination& destination : encoding.destinations) {
        if (store_.holds(piece, destination, scratch_)) {
          work.bytes_resumed += byte_size(encoding.type, piece.count);
        } else {
          lacking.push_back(&destination);
        }
      }
      if (lacking.empty()) continue;
      encodings.push_back(&encoding);
      destinations.push_back(std::move(lacking));
    }
    if (encodings.empty()) return work;

    encoder_.make(piece, encodings);
    work.bytes_read =
        piece.count / block_values(piece.job->stored_type) * block_bytes(piece.job->stored_type);
    for (std::size_t i = 0; i < encodings.size(); ++i) {
      const std::span bytes = encoder_.bytes(i);
      const std::uint64_t checksum = checksum_of(bytes);
      for (const Destination* destination : destinations[i]) {
        store_.write(piece, *destination, bytes, checksum);
        work.bytes_written += bytes.size();
      }
    }
    return work;
  }

 private:
  PieceStore& store_;
  PieceEncoder encoder_;
  std::vector<std::byte> scratch_;
};

}  // namespace

RunResult write_share(const Plan& plan, Team& team, int threads,
                      const std::function<void(const Progress&)>& report) {
  const std::vector<Job> jobs = jobs_of(plan);
  const Share share(jobs, team.rank(), team.size());
  PieceStore store(plan, share, team);
  Dispatcher dispatcher(share);

  threads = on_each_thread(threads, [&](bool is_caller) {
    try {
      Worker worker(plan, store);
      while (const std::optional<Piece> piece = dispatcher.take()) {
        const Progress progress = dispatcher.finish(*piece, worker.complete(*piece));
        if (is_caller) report(progress);
      }
    } catch (...) {
      dispatcher.fail();
    }
  });

  RunResult result = dispatcher.result();
  result.threads = threads;
  // Other threads may have done the last pieces, or all, since the caller could last ask to stop.
  report({1, dispatcher.resumed_share()});
  return result;
}

}  // namespace quantmill
