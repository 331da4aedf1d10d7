#include "calibration/saved_state.h"

#include <fmt/core.h>

#include "model/keys.h"
#include "plan/gguf_output.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/run.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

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

}  // namespace

SavedState::SavedState(const std::filesystem::path& output, const Fingerprint& fingerprint)
    : path_(shard_prefix(output) += ".unfinished.gguf"), fingerprint_(as_text(fingerprint)) {
  plan_to_save({}, 0);
}

Plan SavedState::plan_to_save(const std::vector<NamedTensor>& tensors,
                              std::uint64_t steps_done) const {
  Metadata keys;
  keys.set(kGeneralTypeKey, "imatrix-state");
  keys.set(kStateFingerprintKey, fingerprint_);
  keys.set(kStateStepsKey, steps_done);
  Plan plan;
  plan.outputs.push_back(gguf_output(
      path_, keys, std::vector<PlannedTensor>(tensors.begin(), tensors.end()), {}, plan.warnings));
  plan.outputs[0].replace = Replace::kSameKind;
  return finished(std::move(plan));
}

std::uint64_t SavedState::load(Records& records, std::vector<Tokens>& own_text) const {
  if (FileStamp::of(path_).value_or(FileStamp{}).size == 0) return 0;
  const Model file = Model::open_shard(path_);
  const Value* fingerprint = file.metadata().find(kStateFingerprintKey);
  if (fingerprint == nullptr || *fingerprint != fingerprint_) return 0;
  SourceReader reader;
  for_each_record(records, [&](MatrixRecord& record, const std::string& name) {
    if (file.at(name + ".moments").byte_size() > 0) record.moments.allocate();
    record.lots.resize(file.at(name + ".lots").byte_size() / sizeof(std::uint32_t));
    record.held_out.resize(record.lots.size() * record.moments.columns());
    for_each_part(record, name, [&](const std::string& part, std::span<std::byte> bytes) {
      reader.read(file.at(part).stored(), 0, bytes);
    });
  });
  while (const NamedTensor* sequence = file.find(own_text_name(own_text.size()))) {
    Tokens& tokens = own_text.emplace_back(sequence->shape().elements());
    reader.read(sequence->stored(), 0, std::as_writable_bytes(std::span(tokens)));
  }
  return file.metadata().at(kStateStepsKey).as<std::uint64_t>();
}

void SavedState::save(Records& records, std::span<const Tokens> own_text, std::uint64_t steps_done,
                      int threads) const {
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
  run(plan_to_save(tensors, steps_done), {.threads = threads});
}

void SavedState::remove() const { std::filesystem::remove(path_); }

}  // namespace quantmill
