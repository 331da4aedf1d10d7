#include "calibration/saved_state.h"

#include <fmt/core.h>

#include <fstream>
#include <string>

#include "model/keys.h"
#include "plan/gguf_output.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/run.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

constexpr std::string_view kStateType = "imatrix-state";
constexpr std::string_view kStateChecksumKey = "quantmill.state.checksum";
constexpr std::string_view kStateFingerprintKey = "quantmill.state.fingerprint";
constexpr std::string_view kStateStepsKey = "quantmill.state.steps";

std::string own_text_name(std::size_t sequence) { return fmt::format("text.{}", sequence); }

/// Calls `use` with a name and the bytes of each part of a record.
template <class Use>
void for_each_part(MatrixRecord& record, std::string_view name, const Use& use) {
  const auto part = [&](std::string_view suffix, auto values) {
    use(fmt::format("{}.{}", name, suffix), std::as_writable_bytes(values));
  };
  part("plain", std::span(record.plain.sums));
  part("plain_tokens", std::span(&record.plain.tokens, 1));
  part("weighted", std::span(record.weighted.sums));
  part("weighted_tokens", std::span(&record.weighted.tokens, 1));
  part("moments", record.moments.sums());
  part("lots", std::span(record.lots));
  part("held_out", std::span(record.held_out));
}

template <class Use>
void for_each_record(Records& records, const Use& use) {
  for (std::size_t input = 0; input < records.size(); ++input) {
    for (std::size_t matrix = 0; matrix < records[input].size(); ++matrix) {
      use(records[input][matrix], fmt::format("{}.{}", input, matrix));
    }
  }
}

Value state_checksum(Records& records, std::span<const Tokens> own_text, std::uint64_t steps_done) {
  Fingerprinter fingerprinter;
  fingerprinter.add_numbers(steps_done, own_text.size());
  for_each_record(records, [&](MatrixRecord& record, const std::string& name) {
    for_each_part(record, name, [&](const std::string& /*part*/, std::span<std::byte> bytes) {
      fingerprinter.add_content(bytes);
    });
  });
  for (const Tokens& tokens : own_text) fingerprinter.add_content(std::as_bytes(std::span(tokens)));
  return as_text(fingerprinter.result());
}

Error damaged_state() { return {ErrorCode::kMalformed, "it is damaged"}; }

}  // namespace

SavedState::SavedState(const std::filesystem::path& output, std::vector<Input> inputs, bool force)
    : path_(shard_prefix(output) += ".unfinished.gguf"), inputs_(std::move(inputs)), force_(force) {
  plan_to_save({}, {});
}

bool SavedState::exists() const {
  constexpr std::streamsize kFirstKeyEnd = 69;
  if (!std::filesystem::is_regular_file(path_)) return false;
  std::string start(kFirstKeyEnd, '\0');
  std::ifstream(path_, std::ios::binary).read(start.data(), kFirstKeyEnd);
  return start.ends_with(kStateType);
}

Plan SavedState::plan_to_save(const Metadata& keys, const std::vector<NamedTensor>& tensors) const {
  Plan plan;
  plan.inputs = inputs_;
  plan.outputs.push_back(gguf_output(
      path_, keys, std::vector<PlannedTensor>(tensors.begin(), tensors.end()), {}, plan.warnings));
  plan.outputs[0].replace = force_ || exists() ? Replace::kAnyFile : Replace::kNothing;
  return finished(std::move(plan));
}

std::uint64_t SavedState::load(const Fingerprint& fingerprint, Records& records,
                               std::vector<Tokens>& own_text) const {
  if (!exists()) return 0;
  const Model file = Model::open_shard(path_);
  const Metadata& keys = file.metadata();
  if (keys.at(kStateFingerprintKey) != Value(as_text(fingerprint))) return 0;
  SourceReader reader;
  const auto read = [&](const std::string& part, std::span<std::byte> bytes) {
    if (file.at(part).byte_size() != bytes.size()) throw damaged_state();
    reader.read(file.at(part).stored(), 0, bytes);
  };
  for_each_record(records, [&](MatrixRecord& record, const std::string& name) {
    if (file.at(name + ".moments").byte_size() > 0) record.moments.allocate();
    const std::uint64_t lots = file.at(name + ".lots").byte_size() / sizeof(std::uint32_t);
    if (lots > record.most_held_out) throw damaged_state();
    record.lots.resize(lots);
    record.held_out.resize(lots * record.moments.columns());
    for_each_part(record, name, read);
  });
  while (const NamedTensor* sequence = file.find(own_text_name(own_text.size()))) {
    Tokens& tokens = own_text.emplace_back(sequence->byte_size() / sizeof(Tokens::value_type));
    read(sequence->name(), std::as_writable_bytes(std::span(tokens)));
  }
  const auto steps_done = keys.at(kStateStepsKey).as<std::uint64_t>();
  if (keys.at(kStateChecksumKey) != state_checksum(records, own_text, steps_done))
    throw damaged_state();
  return steps_done;
}

void SavedState::save(const Fingerprint& fingerprint, Records& records,
                      std::span<const Tokens> own_text, std::uint64_t steps_done,
                      int threads) const {
  Metadata keys;
  keys.set(kGeneralTypeKey, kStateType);
  keys.set(kStateFingerprintKey, as_text(fingerprint));
  keys.set(kStateStepsKey, steps_done);
  keys.set(kStateChecksumKey, state_checksum(records, own_text, steps_done));
  std::vector<NamedTensor> tensors;
  for_each_record(records, [&](MatrixRecord& record, const std::string& name) {
    for_each_part(record, name, [&](std::string part, std::span<std::byte> bytes) {
      tensors.emplace_back(std::move(part),
                           Tensor(DType::I8, {bytes.size()}, Bytes(bytes, nullptr)));
    });
  });
  for (std::size_t i = 0; i < own_text.size(); ++i) {
    tensors.emplace_back(own_text_name(i), Tensor::from_values({own_text[i].size()}, own_text[i]));
  }
  run(plan_to_save(keys, tensors), {.threads = threads});
}

void SavedState::remove() const {
  Output output;
  output.name = path_;
  std::error_code ignored;  // The outputs are whole, and the next run clears what is left.
  std::filesystem::remove_all(output.partial_folder(), ignored);
  if (exists()) std::filesystem::remove(path_, ignored);
}

}  // namespace quantmill
