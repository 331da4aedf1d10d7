// The partial files and journals, as the threads of a run use them.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "quantmill/tools/run.h"
#include "run/schedule.h"

namespace quantmill {

/// A piece counts as written only if the bytes in the file have the checksum in the journal. So
/// the two may reach the disk in any order, or not at all, and no piece waits for a sync.
///
/// A file is open only from its first piece to its last. Any thread may call.
class PieceStore {
 public:
  /// Expects, for each piece of `share` and each of its destinations, either holds() to return true
  /// or a call of write().
  PieceStore(const Plan& plan, Share share, Team& team);

  /// Whether an earlier run has left this piece on the disk. `scratch` is room to read it in.
  bool holds(const Piece& piece, const Destination& destination, std::vector<std::byte>& scratch);

  void write(const Piece& piece, const Destination& destination, std::span<const std::byte> bytes,
             std::uint64_t checksum);

 private:
  struct Slot {
    std::unique_ptr<OpenFile> file;
    std::uint64_t pieces_left = 0;
  };

  struct Partial {
    std::unique_ptr<OpenFile> journal;
    bool has_records = false;
    std::vector<Slot> slots;
  };

  OpenFile& open(const Destination& destination);
  void count_piece(const Destination& destination);

  const Plan& plan_;
  Team& team_;
  std::mutex mutex_;
  std::vector<Partial> partials_;
};

}  // namespace quantmill
