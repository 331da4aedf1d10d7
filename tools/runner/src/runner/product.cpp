#include "runner/product.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "quantmill/quant/codec.h"
#include "quantmill/quant/multiply.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tensor/error.h"
#include "runner/libllama.h"

namespace quantmill {
namespace {

bool is_on_host(const ggml_tensor* tensor) {
  ggml_backend_buffer_t buffer = (tensor->view_src ? tensor->view_src : tensor)->buffer;
  return buffer != nullptr && ggml_backend_buffer_is_host(buffer);
}

DType type_of(const ggml_tensor* weight) { return static_cast<DType>(weight->type); }

/// Which of a batch's `count` tokens a row of the node's input belongs to. Tokens run along one
/// dimension or two, and the others are heads or streams.
std::int64_t token_of_row(const ggml_tensor* node, std::int64_t row, std::int64_t count) {
  const ggml_tensor* x = node->src[1];
  // With a matrix for each head, the heads lie between a sequence's tokens and the sequences.
  if (node->src[0]->ne[2] > 1 && x->ne[1] * x->ne[3] == count) {
    return row / (x->ne[1] * x->ne[2]) * x->ne[1] + row % x->ne[1];
  }
  if (x->ne[1] == count || x->ne[1] * x->ne[2] == count) return row % count;
  if (x->ne[2] == count) return row / x->ne[1] % count;
  return row * count / ggml_nrows(x);
}

/// The rows of a weight that one thread multiplies at a time: as many as a cache and an even share
/// of the work allow.
std::size_t panel_height(std::size_t rows, std::size_t columns, std::size_t sharers) {
  const auto parts = [](std::size_t whole, std::size_t part) { return (whole + part - 1) / part; };
  const std::size_t tallest = std::clamp<std::size_t>((std::size_t{1} << 19) / columns, 128, 512);
  const std::size_t panels = parts(parts(rows, tallest), sharers) * sharers;
  return parts(parts(rows, panels), 32) * 32;
}

}  // namespace

const std::byte* bytes_of(const ggml_tensor* tensor, std::vector<std::byte>& spare) {
  if (is_on_host(tensor)) return static_cast<const std::byte*>(tensor->data);
  spare.resize(ggml_nbytes(tensor));
  ggml_backend_tensor_get(tensor, spare.data(), 0, spare.size());
  return spare.data();
}

bool can_compute(const ggml_tensor* node) {
  const ggml_tensor* weight = node->src[0];
  return (weight->type == GGML_TYPE_F32 || weight->type == GGML_TYPE_F16 ||
          weight->type == GGML_TYPE_BF16) &&
         node->type == GGML_TYPE_F32 && ggml_is_contiguous(weight) && ggml_is_contiguous(node) &&
         is_on_host(weight) && is_on_host(node->src[1]) && is_on_host(node) &&
         // Any further operand would change what the node means.
         node->src[node->op == GGML_OP_MUL_MAT_ID ? 3 : 2] == nullptr;
}

std::vector<NodeProduct::Row> list_rows(const ggml_tensor* node,
                                        std::span<const std::uint32_t> tokens) {
  const ggml_tensor* x = node->src[1];
  const std::int64_t count = std::ssize(tokens);
  std::vector<NodeProduct::Row> rows;
  const auto add = [&](std::size_t matrix, std::int64_t token, std::size_t source) {
    rows.push_back({matrix, tokens[token], source, rows.size() * node->ne[0]});
  };
  if (node->op == GGML_OP_MUL_MAT_ID) {
    // ids[token][slot] is an expert. Slots share a row of x, or each has its own.
    const ggml_tensor* ids = node->src[2];
    std::vector<std::byte> fetched;
    const std::byte* chosen = bytes_of(ids, fetched);
    for (std::int64_t token = 0; token < ids->ne[1]; ++token) {
      for (std::int64_t slot = 0; slot < ids->ne[0]; ++slot) {
        std::int32_t expert = 0;
        std::memcpy(&expert, chosen + token * ids->nb[1] + slot * ids->nb[0], sizeof expert);
        add(expert, token * count / ids->ne[1], token * x->nb[2] + slot % x->ne[1] * x->nb[1]);
      }
    }
    return rows;
  }
  for (std::int64_t row = 0; row < ggml_nrows(x); ++row) {
    const std::int64_t plane = row / x->ne[1] % x->ne[2];
    add(plane * node->src[0]->ne[2] / x->ne[2], token_of_row(node, row, count),
        row % x->ne[1] * x->nb[1] + plane * x->nb[2] + row / x->ne[1] / x->ne[2] * x->nb[3]);
  }
  return rows;
}

void look_up_rows(ggml_tensor* node, const WeightRows& weight) {
  std::vector<std::byte> fetched;
  const auto* ids = reinterpret_cast<const std::int32_t*>(bytes_of(node->src[1], fetched));
  const std::size_t columns = node->ne[0];
  std::vector<float> rows(ggml_nelements(node));
  for (std::size_t i = 0; i * columns < rows.size(); ++i)
    weight(ids[i], {&rows[i * columns], columns});
  ggml_backend_tensor_set(node, rows.data(), 0, ggml_nbytes(node));
}

void NodeProduct::gather(const ggml_tensor* node, std::span<const std::uint32_t> tokens) {
  const ggml_tensor* x = node->src[1];
  columns_ = x->ne[0];
  listed_ = list_rows(node, tokens);
  groups_.assign(node->src[0]->ne[2], {});
  for (const Row& row : listed_) {
    Group& group = groups_.at(row.matrix);
    ++group.count;
    group.real += row.token == kPadding ? 0 : 1;
  }
  for (std::size_t i = 1; i < groups_.size(); ++i) {
    groups_[i].first = groups_[i - 1].first + groups_[i - 1].count;
  }

  const std::byte* source = bytes_of(x, fetched_);
  is_in_order_ = node->op == GGML_OP_MUL_MAT && groups_.size() == 1 && ggml_is_contiguous(x) &&
                 groups_[0].real == groups_[0].count;
  if (!is_in_order_ && gathered_.size() < listed_.size() * columns_) {
    gathered_.resize(listed_.size() * columns_);
  }
  values_ = is_in_order_ ? reinterpret_cast<const float*>(source) : gathered_.data();
  tokens_.resize(listed_.size());
  targets_.resize(listed_.size());
  std::vector<Group> left = groups_;
  for (const Row& row : listed_) {
    Group& group = left[row.matrix];
    const std::size_t place =
        row.token == kPadding ? groups_[row.matrix].first + --group.count : group.first++;
    tokens_[place] = row.token;
    targets_[place] = row.target;
    if (is_in_order_) continue;
    const std::size_t together = x->nb[0] == sizeof(float) ? columns_ : 1;
    for (std::size_t i = 0; i < columns_; i += together) {
      std::memcpy(&gathered_[place * columns_ + i], source + row.source + i * x->nb[0],
                  together * sizeof(float));
    }
  }
}

std::span<const float> NodeProduct::rows(std::size_t matrix) const {
  return {values_ + groups_[matrix].first * columns_, groups_[matrix].real * columns_};
}

std::span<const std::uint32_t> NodeProduct::tokens(std::size_t matrix) const {
  return std::span(tokens_).subspan(groups_[matrix].first, groups_[matrix].real);
}

void NodeProduct::round_rows(const ggml_tensor* node) {
  const ggml_tensor* weight = node->src[0];
  if (weight->type == GGML_TYPE_F32) return;
  if (gathered_.size() < listed_.size() * columns_) gathered_.resize(listed_.size() * columns_);
  std::vector<std::byte> narrow(weight->nb[1]);
  for (std::size_t at = 0; at < listed_.size() * columns_; at += columns_) {
    const std::span row(&gathered_[at], columns_);
    try {
      encode(type_of(weight), {values_ + at, columns_}, columns_, narrow);
      decode(type_of(weight), narrow, row);
    } catch (const Error&) {
      // A value that is NaN or too large spoils the row, as it would in libllama.
      std::ranges::fill(row, std::numeric_limits<float>::quiet_NaN());
    }
  }
  values_ = gathered_.data();
}

void NodeProduct::compute(ggml_tensor* node, int threads, const WeightRows* replacement) {
  const ggml_tensor* weight = node->src[0];
  const std::size_t outputs = weight->ne[1];
  const std::size_t height = panel_height(outputs, columns_, groups_.size() > 1 ? 1 : threads);
  const std::size_t panels = (outputs + height - 1) / height;
  for_device_.resize(is_on_host(node) ? 0 : ggml_nelements(node));
  float* const results = is_on_host(node) ? static_cast<float*>(node->data) : for_device_.data();
  parallel_for(groups_.size() * panels, threads, [&](std::uint64_t task) {
    const Group& group = groups_[task / panels];
    if (group.count == 0) return;
    const std::size_t top = task % panels * height;
    const std::size_t count = std::min(height, outputs - top);
    thread_local std::vector<float> scratch;
    const std::size_t room = count * (group.count + (replacement != nullptr ? columns_ : 0));
    if (scratch.size() < room) scratch.resize(room);
    const std::span products(scratch.data(), count * group.count);
    const auto panel = [&]() -> Weights {
      if (replacement == nullptr) {
        const std::byte* stored = static_cast<const std::byte*>(weight->data) +
                                  task / panels * weight->nb[2] + top * weight->nb[1];
        return {type_of(weight), {stored, count * weight->nb[1]}, count, columns_};
      }
      const std::span values(&scratch[products.size()], count * columns_);
      (*replacement)(task / panels * outputs + top, values);
      return {DType::F32, std::as_bytes(values), count, columns_};
    };
    multiply(panel(), {values_ + group.first * columns_, group.count * columns_}, products);
    for (std::size_t row = 0; row < group.count; ++row) {
      std::ranges::copy(products.subspan(row * count, count),
                        results + targets_[group.first + row] + top);
    }
  });
  if (!for_device_.empty()) ggml_backend_tensor_set(node, results, 0, ggml_nbytes(node));
}

}  // namespace quantmill
