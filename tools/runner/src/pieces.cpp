#include "pieces.h"

#include <fmt/core.h>

#include "model/keys.h"
#include "plan/gguf_output.h"
#include "quantmill/os/paths.h"
#include "quantmill/tensor/pages.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/run.h"

namespace quantmill {
namespace {

constexpr std::string_view kPieceEnding = ".quantmill-piece";
constexpr std::string_view kPieceChecksumKey = "quantmill.piece.checksum";
constexpr std::string_view kPieceJobKey = "quantmill.piece.job";

Value checksum_of_piece(std::span<const NamedTensor> tensors) {
  Fingerprinter fingerprinter;
  for (const NamedTensor& named : tensors) {
    const Tensor tensor = named.tensor();
    fingerprinter.add_text(named.name());
    fingerprinter.add_numbers(tensor.type(), tensor.shape().row_length());
    populate_pages(tensor.bytes());
    fingerprinter.add_content(tensor.bytes().span());
    release_pages(tensor.bytes());
  }
  return as_text(fingerprinter.result());
}

/// What a write that was cut short leaves has the name of its piece in its own.
bool is_of_a_piece(const std::filesystem::path& path) {
  return path.filename().string().find(kPieceEnding) != std::string::npos;
}

}  // namespace

void check_space_beside(const std::filesystem::path& file, std::uint64_t bytes) {
  Plan plan;
  Output& output = plan.outputs.emplace_back();
  output.name = file;
  output.files.push_back({file, nullptr, bytes});
  if (const auto lack = lack_of_space(plan)) throw Error(ErrorCode::kIo, *lack);
}

Pieces::Pieces(std::filesystem::path folder, const Fingerprint& fingerprint)
    : folder_(std::move(folder)), fingerprint_(fingerprint) {
  if (is_present(folder_) && !std::filesystem::is_directory(folder_)) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{}: this name is needed for unfinished work; move the file away",
                            folder_.string()));
  }
}

std::filesystem::path Pieces::path_of(std::string_view name) const {
  return folder_ / fmt::format("{}{}", name, kPieceEnding);
}

std::uint64_t Pieces::bytes() const {
  std::uint64_t total = 0;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, absent)) {
    if (is_of_a_piece(entry.path())) total += allocated_bytes(entry.path());
  }
  return total;
}

std::optional<Model> Pieces::load(std::string_view name) {
  const std::filesystem::path path = path_of(name);
  if (!is_present(path)) return std::nullopt;
  try {
    Model piece = Model::open_shard(path);
    if (piece.metadata().at(kPieceJobKey) != Value(as_text(fingerprint_))) return std::nullopt;
    if (piece.metadata().at(kPieceChecksumKey) == checksum_of_piece(piece.tensors())) {
      has_some_ = true;
      return piece;
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kIo) throw;
  }
  warnings_.push_back(fmt::format("{} was damaged, so its work was done again", path.string()));
  return std::nullopt;
}

Model Pieces::save(std::string_view name, const std::vector<NamedTensor>& tensors, int threads) {
  if (!is_present(folder_)) make_folder(folder_);
  Metadata keys;
  keys.set(kGeneralTypeKey, "piece");
  keys.set(kPieceJobKey, as_text(fingerprint_));
  keys.set(kPieceChecksumKey, checksum_of_piece(tensors));
  Plan plan;
  plan.outputs.push_back(gguf_output(path_of(name), keys,
                                     std::vector<PlannedTensor>(tensors.begin(), tensors.end()), {},
                                     plan.warnings));
  plan.outputs[0].replace = Replace::kAnyFile;
  run(plan, {.threads = threads});
  has_some_ = true;
  return Model::open_shard(path_of(name));
}

void Pieces::remove(const std::filesystem::path& folder) {
  std::error_code ignored;  // The outputs are whole, and the next run clears what is left.
  if (!std::filesystem::is_directory(folder, ignored)) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (is_of_a_piece(entry.path())) std::filesystem::remove_all(entry, ignored);
  }
  try_remove(folder);
}

}  // namespace quantmill
