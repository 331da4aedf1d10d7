#include "runner/graph_watch.h"

#include <string_view>
#include <utility>

#include "runner/libllama.h"
#include "runner/vector_math.h"

namespace quantmill {
namespace {

/// A graph also has branches for other kinds of batch, whose inputs nobody sets.
bool is_computed(const ggml_tensor* node) { return (node->flags & GGML_TENSOR_FLAG_COMPUTE) != 0; }

}  // namespace

// The scheduler asks about each node, computes up to the first that is wanted, and then reports
// that one. It has placed the nodes and their memory by then, so a node that is no operation from
// the question to the report is passed over, and the graph is whole again when it is reused.
bool GraphWatch::on_node(ggml_tensor* node, bool is_asking, void* self) noexcept {
  GraphWatch& watch = *static_cast<GraphWatch*>(self);
  try {
    if (is_asking) return watch.asks_for(node);
    watch.restore();
    watch.visit(node);
  } catch (...) {
    watch.thrown_ = std::current_exception();
  }
  // A graph that stopped halfway would hand later devices rubbish for the numbers of experts.
  return true;
}

bool GraphWatch::asks_for(ggml_tensor* node) {
  const std::size_t number = nodes_++;
  const bool runs = part_ == nullptr || (!thrown_ && part_->runs(number, node));
  if (!runs) hide(node);
  is_wanted_ = runs && !thrown_ && wants(node);
  return is_wanted_ || (part_ != nullptr && !thrown_ && part_->stops_at(number));
}

void GraphWatch::hide(ggml_tensor* node) {
  hidden_.emplace_back(node, node->op);
  node->op = GGML_OP_NONE;
}

void GraphWatch::restore() noexcept {
  for (const auto& [node, operation] : hidden_) node->op = static_cast<ggml_op>(operation);
  hidden_.clear();
}

void GraphWatch::begin(std::vector<std::uint32_t> tokens, Observer* observer, bool wants_logits,
                       GraphPart* part) {
  tokens_ = std::move(tokens);
  part_ = part;
  nodes_ = 0;
  observer_ = observer;
  wants_logits_ = wants_logits;
  is_predicting_ = false;
}

void GraphWatch::begin_prediction() noexcept {
  wants_logits_ = false;
  is_predicting_ = true;
}

void GraphWatch::end() {
  restore();
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void GraphWatch::begin_survey() {
  is_surveying_ = true;
  surveyed_.clear();
}

void GraphWatch::end_survey() {
  is_surveying_ = false;
  std::map<std::pair<std::vector<const ggml_tensor*>, std::size_t>, std::size_t> input_by_operands;
  for (const auto& [weight, found] : surveyed_) {
    const auto [place, is_new] =
        input_by_operands.emplace(std::pair(found.operands, found.input.matrices), inputs_.size());
    if (is_new) {
      watched_[weight] = inputs_.size();
      inputs_.push_back(found.input);
    }
    inputs_[place->second].weights.push_back(weight->name());
    input_by_weight_[weight] = place->second;
  }
}

std::optional<std::size_t> GraphWatch::input_of(const ggml_tensor* node) const {
  const auto found = input_by_weight_.find(weight_of(node));
  return found == input_by_weight_.end() ? std::nullopt : std::optional(found->second);
}

const WeightRows* GraphWatch::replacement_for(const ggml_tensor* node) const {
  if (part_ == nullptr || part_->replacements == nullptr || ggml_is_empty(node)) return nullptr;
  const NamedTensor* weight = weight_of(node);
  const bool looks_up = node->op == GGML_OP_GET_ROWS && ggml_is_contiguous(node->src[1]);
  if ((weight == nullptr && !looks_up) || node->type != GGML_TYPE_F32 || !ggml_is_contiguous(node))
    return nullptr;
  const auto found =
      part_->replacements->find(looks_up ? lookups_in(node->src[0]->name) : weight->name());
  return found == part_->replacements->end() ? nullptr : &found->second;
}

const NamedTensor* GraphWatch::weight_of(const ggml_tensor* node) const {
  if (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) return nullptr;
  if (!is_computed(node)) return nullptr;
  // The copy of a weight on another device is called DEVICE#name#number.
  std::string_view name = node->src[0]->name;
  if (const std::size_t mark = name.find('#'); mark != name.npos) {
    name = name.substr(mark + 1, name.find('#', mark + 1) - mark - 1);
  }
  const ggml_tensor* input = node->src[1];
  return input->type == GGML_TYPE_F32 && node->src[0]->ne[3] == 1 ? model_.find(name) : nullptr;
}

bool GraphWatch::fits_residual(const ggml_tensor* tensor) const {
  return tensor->type == GGML_TYPE_F32 && tensor->ne[0] == width_ && ggml_is_contiguous(tensor) &&
         ggml_nrows(tensor) == std::ssize(tokens_);
}

// A norm that overwrites its input, or that follows a product, is that of a branch.
bool GraphWatch::reads_residual(const ggml_tensor* node) const {
  if (node->op != GGML_OP_RMS_NORM && node->op != GGML_OP_NORM) return false;
  const ggml_tensor* stream = node->src[0];
  return fits_residual(stream) && stream->data != node->data && stream->op != GGML_OP_MUL_MAT;
}

bool GraphWatch::wants(ggml_tensor* node) {
  if (!is_computed(node)) return false;
  const NamedTensor* weight = weight_of(node);
  if (is_surveying_ && std::string_view(node->name) == "h_nextn") offers_state_ = true;
  replacement_ = replacement_for(node);
  if (weight == nullptr)
    return replacement_ != nullptr || (observer_ != nullptr && reads_residual(node));
  const bool is_output = weight->name() == "output.weight" || weight->name() == "token_embd.weight";
  // A prediction layer may borrow the output matrix, which is to suit the model itself.
  const bool counts = !(is_output && is_predicting_);
  if (is_surveying_ && counts) {
    Surveyed& found = surveyed_[weight];
    found.operands.insert(found.operands.end(), {node->src[1], node->src[2]});
    found.input = {.weights = {},
                   .columns = static_cast<std::size_t>(node->src[0]->ne[0]),
                   .matrices = static_cast<std::size_t>(node->src[0]->ne[2]),
                   .has_experts = node->op == GGML_OP_MUL_MAT_ID,
                   .values_per_token = ggml_nelements(node->src[1]) / tokens_.size()};
  }
  if (ggml_is_empty(node)) return false;
  const auto watched = observer_ && counts ? watched_.find(weight) : watched_.end();
  input_ = watched == watched_.end() ? std::nullopt : std::optional(watched->second);
  const bool is_needless =
      !wants_logits_ && (is_output || weight->name().ends_with(".shared_head_head.weight"));
  is_ours_ = !is_needless &&
             (replacement_ != nullptr || (products_ != Products::kLlama && can_compute(node)));
  if (!is_needless && !is_ours_) return input_.has_value();
  hide(node);
  return true;
}

void GraphWatch::visit(ggml_tensor* node) {
  if (is_wanted_) work_on(node);
  if (part_ != nullptr && part_->stops_at(nodes_ - 1)) part_->visit(nodes_ - 1, node);
}

void GraphWatch::work_on(ggml_tensor* node) {
  if (reads_residual(node)) return show_residual(node->src[0]);
  if (node->op == GGML_OP_GET_ROWS) return look_up_rows(node, *replacement_);
  const bool shows_rows = input_ && part_ == nullptr;
  if (shows_rows) {
    product_.gather(node, tokens_);
  } else if (is_ours_) {
    // Rows that nobody sees need not be told from padding, and so can stay in place.
    product_.gather(node, std::vector<std::uint32_t>(tokens_.size()));
  }
  if (is_ours_ && products_ == Products::kOwnRounded) product_.round_rows(node);
  if (is_ours_) product_.compute(node, threads_, replacement_);
  if (!input_) return;
  const std::size_t input = *input_;
  // Where norms come after the branches, as in OLMo, weights read the stream itself: the sum of
  // two such tensors, and not of one and a bias.
  if (const ggml_tensor* x = node->src[1]; x->op == GGML_OP_ADD && fits_residual(x) &&
                                           x->src[1]->op != GGML_OP_NONE &&
                                           fits_residual(x->src[1])) {
    show_residual(x);
  }
  for (std::size_t matrix = 0; shows_rows && matrix < inputs_[input].matrices; ++matrix) {
    if (product_.tokens(matrix).empty()) continue;
    observer_->see_rows(input, matrix, product_.rows(matrix), product_.tokens(matrix));
  }
}

void GraphWatch::show_residual(const ggml_tensor* stream) {
  const auto* values = reinterpret_cast<const float*>(bytes_of(stream, fetched_));
  const std::size_t width = width_;
  std::vector<float> squares;
  for (std::size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i] != NodeProduct::kPadding)
      squares.push_back(mean_square({values + i * width, width}));
  }
  observer_->see_residual(squares);
}

}  // namespace quantmill
