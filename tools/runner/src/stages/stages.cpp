#include "stages/stages.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "runner/libllama.h"

namespace quantmill {
namespace {

constexpr std::size_t kStagedBatchTokens = 1024;
constexpr std::size_t kMostStagedSlots = 8;
/// Lengths are rounded up to this, so that libllama can mostly reuse the last batch's graph.
constexpr std::size_t kLengthStep = 8;
constexpr std::size_t kGraphEnd = std::numeric_limits<std::size_t>::max();

/// Computes nothing.
struct NodeList final : GraphPart {
  bool runs(std::size_t /*number*/, const ggml_tensor* node) override {
    nodes.push_back(node);
    return false;
  }
  bool stops_at(std::size_t /*number*/) const override { return false; }
  void visit(std::size_t /*number*/, ggml_tensor* /*node*/) override {}

  std::vector<const ggml_tensor*> nodes;
};

Bytes copy_of_storage(const ggml_tensor* tensor) {
  const ggml_tensor* storage = storage_of(tensor);
  Bytes copy = Bytes::allocate(ggml_nbytes(storage));
  if (copy.size() > 0) ggml_backend_tensor_get(storage, copy.writable().data(), 0, copy.size());
  return copy;
}

const float* floats_at(const Bytes& bytes, std::size_t offset) {
  return reinterpret_cast<const float*>(bytes.data() + offset);
}

}  // namespace

/// One batch's way from a stream's cut to the node `end`. A tensor is put back, or copied out, just
/// where the graph last writes it, so that it reaches other devices as it would in a whole run.
class Stages::Stretch final : public GraphPart {
 public:
  Stretch(const Batch& batch, const Stream& stream, std::size_t place, std::size_t end)
      : batch_(batch), end_(end) {
    needs_all_outputs = end > batch.shaped->first_for_outputs;
    if (!stream.stage) return;
    first_ = batch.shaped->map.cuts[*stream.stage].node;
    before_ = stream.batches[place];
  }

  /// Ends at this cut, and adds the rows of its input to `stream`.
  void arrive_at(const GraphCut& cut, Stream& stream) {
    for (const std::size_t node : cut.live) kept[node] = node < first_ ? before_.at(node) : Bytes();
    cut_ = &cut;
    arrived_ = &stream;
  }

  bool runs(std::size_t number, const ggml_tensor* /*node*/) override {
    return number >= first_ && number < end_;
  }

  bool stops_at(std::size_t number) const override {
    return number < first_ ? before_.contains(number)
                           : kept.contains(number) || (number == end_ && cut_ != nullptr);
  }

  void visit(std::size_t number, ggml_tensor* node) override {
    if (number == end_) return list_input(node);
    if (number >= first_) {
      kept[number] = copy_of_storage(node);
    } else if (const Bytes& bytes = before_.at(number); bytes.size() > 0) {
      ggml_backend_tensor_set(node->view_src != nullptr ? node->view_src : node, bytes.data(), 0,
                              bytes.size());
    }
  }

  Snapshot kept;

 private:
  void list_input(const ggml_tensor* node) {
    const ggml_tensor* x = node->src[1];
    if (x->nb[0] != sizeof(float)) return;
    // No node writes the scheduler's own copy of an input, so it is kept under the product's
    // number.
    const Bytes& values = cut_->rows ? kept.at(*cut_->rows) : kept[end_] = copy_of_storage(x);
    const float* gates = cut_->gates ? floats_at(kept.at(*cut_->gates), 0) : nullptr;
    const bool is_shared = node->op == GGML_OP_MUL_MAT_ID && x->ne[1] == 1;
    const std::vector<NodeProduct::Row> rows = list_rows(node, batch_.tokens);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i].token == NodeProduct::kPadding) continue;
      const float* row = floats_at(values, x->view_offs + rows[i].source);
      arrived_->rows.at(rows[i].matrix).push_back({row, rows[i].token, gates ? gates[i] : 1});
      if (is_shared && i % node->ne[1] == 0) arrived_->shared_rows.push_back({row, rows[i].token});
    }
  }

  const Batch& batch_;
  std::size_t first_ = 0;
  std::size_t end_;
  Snapshot before_;
  const GraphCut* cut_ = nullptr;
  Stream* arrived_ = nullptr;
};

Stages::Stages(Runner& runner, std::span<const Tokens> sequences, std::function<void()> poll)
    : runner_(runner), poll_(std::move(poll)) {
  runner.inputs();
  std::vector<std::uint32_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](auto i) { return sequences[i].size(); });
  const std::size_t longest = std::min<std::size_t>(kLongestSequence, runner.longest_context());
  std::size_t most_slots = 0;
  for (std::span<const std::uint32_t> left = order; !left.empty();) {
    const std::size_t size = sequences[left.front()].size();
    const std::size_t step = size < kLengthStep ? 1 : kLengthStep;
    const std::size_t length = std::clamp((size + step - 1) / step * step, std::size_t{1}, longest);
    const std::size_t slots =
        std::min({kStagedBatchTokens / length, kMostStagedSlots, left.size()});
    add_batch(sequences, left.first(slots), length);
    most_slots = std::max(most_slots, slots);
    left = left.subspan(slots);
  }
  const Batch& first = batches_.at(0);
  runner.open_for_parts(most_slots, first.steps.size() / first.slots, kStagedBatchTokens);

  for (Batch& batch : batches_) {
    const auto [place, is_new] = shapes_.try_emplace({batch.slots, batch.steps.size()});
    if (is_new) place->second = survey(batch);
    batch.shaped = &place->second;
    if (!std::ranges::equal(batch.shaped->map.cuts, cuts(), {}, &GraphCut::input,
                            &GraphCut::input)) {
      throw Error(
          ErrorCode::kUnsupported,
          fmt::format("{}: llama.cpp orders its weights by the size of the batch", runner.name()));
    }
  }
}

std::uint64_t Stages::bytes_per_token(Runner& runner) {
  std::uint64_t widest = 0;
  for (const SharedInput& input : runner.inputs())
    widest = std::max<std::uint64_t>(widest, input.values_per_token);
  // Beside an input lie the residual stream and a branch or two.
  return sizeof(float) * (widest + 3 * runner.width());
}

void Stages::add_batch(std::span<const Tokens> sequences, std::span<const std::uint32_t> members,
                       std::size_t length) {
  Batch& batch = batches_.emplace_back();
  batch.slots = members.size();
  for (const std::uint32_t number : members) {
    const Tokens& tokens = sequences[number];
    for (std::uint32_t at = 0; at < length; ++at) {
      const bool is_real = at < tokens.size();
      batch.steps.push_back(is_real ? Runner::Step{tokens[at], {number, at}}
                                    : Runner::Step{0, {Runner::kNoSequence, at}});
      batch.tokens.push_back(is_real ? static_cast<std::uint32_t>(places_.size())
                                     : NodeProduct::kPadding);
      if (is_real) places_.push_back({number, at});
    }
  }
}

Stages::Shaped Stages::survey(const Batch& batch) {
  const auto map_with = [&](bool all_outputs) {
    poll_();
    NodeList list;
    list.needs_all_outputs = all_outputs;
    runner_.run_part(batch.steps, batch.slots, list, nullptr, {});
    return map_graph(list.nodes, [&](const ggml_tensor* node) { return runner_.input_of(node); });
  };
  const std::vector<std::size_t> with_one = map_with(false).bytes;
  Shaped shaped = {map_with(true)};
  const std::vector<std::size_t>& with_all = shaped.map.bytes;
  shaped.first_for_outputs = std::ranges::mismatch(with_all, with_one).in1 - with_all.begin();
  return shaped;
}

void Stages::run(const Batch& batch, Stretch& stretch, Observer* observer, const LogitsSink& sink) {
  poll_();
  runner_.run_part(batch.steps, batch.slots, stretch, observer, sink);
}

Stream Stages::advance(const Stream& stream, std::size_t stage, const Passage& passage) {
  Stream next;
  next.stage = stage;
  next.rows.resize(runner_.inputs()[input_of(stage)].matrices);
  for (const Batch& batch : batches_) {
    const std::vector<GraphCut>& own = batch.shaped->map.cuts;
    Stretch stretch(batch, stream, next.batches.size(), own[stage].node);
    stretch.replacements = passage.replacements;
    stretch.arrive_at(own[stage], next);
    run(batch, stretch, passage.observer, {});
    next.batches.push_back(std::move(stretch.kept));
  }
  return next;
}

void Stages::finish(const Stream& stream, const Replacements& replacements,
                    const LogitsSink& sink) {
  for (std::size_t i = 0; i < batches_.size(); ++i) {
    Stretch stretch(batches_[i], stream, i, kGraphEnd);
    stretch.replacements = &replacements;
    run(batches_[i], stretch, nullptr, sink);
  }
}

}  // namespace quantmill
