#include "run/piece_store.h"

#include "plan/outputs/partial_folder.h"
#include "run/fingerprint.h"
#include "run/workspace/workspace.h"

namespace quantmill {
namespace {

std::uint64_t file_offset(const Piece& piece, const Destination& destination) {
  return destination.tensor->offset + byte_size(destination.tensor->type, piece.first);
}

std::uint64_t record_offset(const Piece& piece, const Destination& destination) {
  return journal_offset(destination.first_piece + piece.index);
}

/// The record at `offset`, or zero if there is none.
std::uint64_t read_record(OpenFile& journal, std::uint64_t offset) {
  std::uint64_t checksum = 0;
  return journal.read(offset, std::as_writable_bytes(std::span(&checksum, 1))) ? checksum : 0;
}

}  // namespace

PieceStore::PieceStore(const Plan& plan, Share share, Team& team) : plan_(plan), team_(team) {
  for (const Output& output : plan.outputs) {
    Partial& partial = partials_.emplace_back();
    partial.journal = team.open(journal_file(output));
    std::byte first{};
    partial.has_records = partial.journal->read(journal_offset(0), {&first, 1});
    partial.slots.resize(output.files.size());
  }
  while (const std::optional<Piece> piece = share.next()) {
    for (const Encoding& encoding : piece->job->encodings) {
      for (const Destination& destination : encoding.destinations) {
        ++partials_[destination.output].slots.at(destination.tensor->file).pieces_left;
      }
    }
  }
}

bool PieceStore::holds(const Piece& piece, const Destination& destination,
                       std::vector<std::byte>& scratch) {
  const Partial& partial = partials_[destination.output];
  if (!partial.has_records) return false;
  const std::uint64_t checksum = read_record(*partial.journal, record_offset(piece, destination));
  if (checksum == 0) return false;
  scratch.resize(byte_size(destination.tensor->type, piece.count));
  if (!open(destination).read(file_offset(piece, destination), scratch) ||
      checksum_of(scratch) != checksum) {
    return false;
  }
  count_piece(destination);
  return true;
}

void PieceStore::write(const Piece& piece, const Destination& destination,
                       std::span<const std::byte> bytes, std::uint64_t checksum) {
  open(destination).write(file_offset(piece, destination), bytes);
  partials_[destination.output].journal->write(record_offset(piece, destination),
                                               std::as_bytes(std::span(&checksum, 1)));
  count_piece(destination);
}

OpenFile& PieceStore::open(const Destination& destination) {
  const std::size_t file = destination.tensor->file;
  const std::lock_guard lock(mutex_);
  Slot& slot = partials_[destination.output].slots[file];
  if (!slot.file) slot.file = team_.open(partial_file(plan_.outputs[destination.output], file));
  return *slot.file;
}

void PieceStore::count_piece(const Destination& destination) {
  std::unique_ptr<OpenFile> finished;
  {
    const std::lock_guard lock(mutex_);
    Slot& slot = partials_[destination.output].slots[destination.tensor->file];
    if (--slot.pieces_left == 0) finished = std::move(slot.file);
  }
  // Only a descriptor that was open during a failed write-back is sure to hear of it.
  if (finished) finished->sync();
}

}  // namespace quantmill
