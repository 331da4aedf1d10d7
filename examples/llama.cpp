// A whole runner for the Llama architecture, from token ids to logits, on the public API alone.
// quantmill maps the model and multiplies by its weights; all the rest is here.
//
//   example-llama MODEL BATCH...
//
// A batch is token ids with commas between them, and continues the batches before it. So "1,5,9 4"
// reads a prompt of three tokens at once, and then one more. Each token gives a line of logits.
#include <quantmill/gguf/model.h>
#include <quantmill/quant/codec.h>
#include <quantmill/quant/multiply.h>
#include <quantmill/tensor/text.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <sstream>

namespace {

using quantmill::Model;
using quantmill::PreparedInputs;
using quantmill::Tensor;
using std::size_t;

/// A row of values for each token.
using Rows = std::vector<float>;

void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

Rows decoded(const Tensor& tensor) {
  Rows values(tensor.shape().elements());
  quantmill::decode(tensor.type(), tensor.bytes().span(), values);
  return values;
}

/// The weights are read where they lie in the file. A runner with its own threads would give each
/// of them a part of multiply_rows() instead.
Rows times(const Tensor& weights, const PreparedInputs& inputs) {
  Rows outputs(inputs.count() * weights.shape().rows());
  quantmill::multiply_parallel(weights, inputs, outputs);
  return outputs;
}

void add(Rows& to, const Rows& more) {
  std::transform(to.begin(), to.end(), more.begin(), to.begin(), std::plus());
}

class Llama {
 public:
  explicit Llama(const Model& model) : model_(model) {
    const quantmill::Metadata& keys = model.metadata();
    require(keys.at("general.architecture").as<std::string>() == "llama" &&
                keys.get<int>("llama.expert_count").value_or(0) == 0 &&
                keys.get<std::string>("llama.rope.scaling.type").value_or("none") == "none" &&
                std::ranges::none_of(model.tensors(),
                                     [](const auto& each) {
                                       return each.name().ends_with(".bias") ||
                                              each.name().ends_with(".scale");
                                     }),
            "this example runs only plain Llama models");
    width_ = keys.at("llama.embedding_length").as<size_t>();
    heads_ = keys.at("llama.attention.head_count").as<size_t>();
    cached_heads_ = keys.get<size_t>("llama.attention.head_count_kv").value_or(heads_);
    require(width_ > 0 && heads_ > 0 && cached_heads_ > 0 && heads_ % cached_heads_ == 0 &&
                heads_ <= width_,
            "the model's sizes do not fit each other");
    head_ = keys.get<std::uint16_t>("llama.attention.key_length").value_or(width_ / heads_);
    epsilon_ = keys.at("llama.attention.layer_norm_rms_epsilon").as<float>();

    embedding_ = model.tensor("token_embd.weight");
    require(embedding_.shape().row_length() == width_, "the embedding has another width");
    output_ = model.find("output.weight") != nullptr ? model.tensor("output.weight") : embedding_;
    output_norm_ = decoded(weight("output_norm", {width_}));
    for (int n = 0; n < keys.at("llama.block_count").as<int>(); ++n) {
      const std::string layer = "blk." + std::to_string(n) + ".";
      const auto inner = keys.at("llama.feed_forward_length").as<size_t>();
      layers_.push_back({
          .attention_norm = decoded(weight(layer + "attn_norm", {width_})),
          .query = weight(layer + "attn_q", {heads_ * head_, width_}),
          .key = weight(layer + "attn_k", {cached_heads_ * head_, width_}),
          .value = weight(layer + "attn_v", {cached_heads_ * head_, width_}),
          .output = weight(layer + "attn_output", {width_, heads_ * head_}),
          .norm = decoded(weight(layer + "ffn_norm", {width_})),
          .gate = weight(layer + "ffn_gate", {inner, width_}),
          .up = weight(layer + "ffn_up", {inner, width_}),
          .down = weight(layer + "ffn_down", {width_, inner}),
      });
    }

    // Llama 3 slows some of the rotations down.
    const size_t pairs =
        std::min(head_, keys.get<size_t>("llama.rope.dimension_count").value_or(head_)) / 2;
    const bool is_slowed = model.find("rope_freqs.weight") != nullptr;
    const Rows slowing = is_slowed ? decoded(weight("rope_freqs", {pairs})) : Rows(pairs, 1);
    const double base = keys.get<double>("llama.rope.freq_base").value_or(10000);
    for (size_t i = 0; i < pairs; ++i) {
      frequencies_.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(pairs)) /
                             slowing[i]);
    }
  }

  /// Reads more tokens, and returns the logits that follow each.
  Rows read(const std::vector<size_t>& tokens) {
    count_ = tokens.size();
    Rows stream;
    for (const size_t token : tokens) {
      const Rows row = decoded(embedding_.rows(token, 1));
      stream.insert(stream.end(), row.begin(), row.end());
    }
    for (Layer& layer : layers_) {
      // Inputs are prepared once for all the matrices that read them, whatever their types.
      PreparedInputs inputs = prepared(normalized(stream, layer.attention_norm));
      const Rows queries = rotated(times(layer.query, inputs), heads_);
      const Rows keys = rotated(times(layer.key, inputs), cached_heads_);
      const Rows values = times(layer.value, inputs);
      layer.keys.insert(layer.keys.end(), keys.begin(), keys.end());
      layer.values.insert(layer.values.end(), values.begin(), values.end());
      add(stream, times(layer.output, prepared(attention(queries, layer))));

      inputs = prepared(normalized(stream, layer.norm));
      const Rows gates = times(layer.gate, inputs);
      Rows inner = times(layer.up, inputs);
      for (size_t i = 0; i < inner.size(); ++i) inner[i] *= gates[i] / (1 + std::exp(-gates[i]));
      add(stream, times(layer.down, prepared(inner)));
    }
    position_ += count_;
    return times(output_, prepared(normalized(stream, output_norm_)));
  }

 private:
  struct Layer {
    Rows attention_norm;
    Tensor query, key, value, output;
    Rows norm;
    Tensor gate, up, down;
    Rows keys = {}, values = {};  ///< Of all tokens so far.
  };

  /// Opening has checked that a tensor lies in the file. Whether its shape suits is up to us.
  Tensor weight(const std::string& name, const quantmill::Shape& shape) const {
    Tensor tensor = model_.tensor(name + ".weight");
    require(tensor.shape() == shape, name + " has another shape than the metadata says");
    return tensor;
  }

  /// The result is good until the next call, which takes the same storage.
  PreparedInputs prepared(const Rows& rows) {
    const size_t length = rows.size() / count_;
    storage_.resize(std::max(storage_.size(), PreparedInputs::storage_size(count_, length)));
    return {rows, count_, length, storage_};
  }

  Rows normalized(Rows rows, const Rows& gains) const {
    for (float* row = rows.data(); row != rows.data() + rows.size(); row += width_) {
      const double mean =
          std::inner_product(row, row + width_, row, 0.0) / static_cast<double>(width_);
      const auto scale = static_cast<float>(1 / std::sqrt(mean + epsilon_));
      for (size_t i = 0; i < width_; ++i) row[i] *= scale * gains[i];
    }
    return rows;
  }

  /// Turns each pair of neighbours in a head by an angle that grows with the token's position.
  Rows rotated(Rows rows, size_t heads) const {
    for (size_t token = 0; token < count_; ++token) {
      for (size_t i = 0; i < frequencies_.size(); ++i) {
        const double angle = static_cast<double>(position_ + token) * frequencies_[i];
        const auto cosine = static_cast<float>(std::cos(angle));
        const auto sine = static_cast<float>(std::sin(angle));
        for (size_t head = 0; head < heads; ++head) {
          float* pair = &rows[(token * heads + head) * head_ + 2 * i];
          const float first = pair[0] * cosine - pair[1] * sine;
          pair[1] = pair[0] * sine + pair[1] * cosine;
          pair[0] = first;
        }
      }
    }
    return rows;
  }

  Rows attention(const Rows& queries, const Layer& layer) const {
    Rows mixed(queries.size());
    const float scale = 1 / std::sqrt(static_cast<float>(head_));
    for (size_t n = 0; n < count_ * heads_; ++n) {
      const float* query = queries.data() + n * head_;
      const auto cached = [&](const Rows& cache, size_t token) {
        return cache.data() +
               (token * cached_heads_ + n % heads_ / (heads_ / cached_heads_)) * head_;
      };
      Rows shares(position_ + n / heads_ + 1);
      for (size_t token = 0; token < shares.size(); ++token) {
        shares[token] =
            scale * std::inner_product(query, query + head_, cached(layer.keys, token), 0.0F);
      }
      const float largest = *std::ranges::max_element(shares);
      for (float& share : shares) share = std::exp(share - largest);
      const float total = std::accumulate(shares.begin(), shares.end(), 0.0F);
      for (size_t token = 0; token < shares.size(); ++token) {
        const float* value = cached(layer.values, token);
        for (size_t i = 0; i < head_; ++i) mixed[n * head_ + i] += shares[token] / total * value[i];
      }
    }
    return mixed;
  }

  Model model_;
  size_t width_, heads_, cached_heads_, head_;
  float epsilon_;
  Tensor embedding_, output_;
  Rows output_norm_;
  std::vector<Layer> layers_;
  std::vector<double> frequencies_;
  std::vector<std::byte> storage_;
  size_t position_ = 0;  ///< Of the batch's first token.
  size_t count_ = 0;     ///< Of its tokens.
};

}  // namespace

int main(int argc, char** argv) try {
  require(argc > 2, "usage: example-llama MODEL ID,ID,... [ID,...]...");
  Llama llama(Model::open(argv[1]));
  for (int batch = 2; batch < argc; ++batch) {
    std::vector<size_t> tokens;
    std::istringstream ids(argv[batch] + std::string(","));
    for (std::string id; std::getline(ids, id, ',');) {
      require(!id.empty() && id.size() < 10 && id.find_first_not_of("0123456789") == id.npos,
              '"' + quantmill::printable(id) + "\" is not a token id");
      tokens.push_back(std::stoul(id));
    }
    const Rows logits = llama.read(tokens);
    const size_t vocabulary = logits.size() / tokens.size();
    for (size_t i = 0; i < logits.size(); ++i) {
      std::cout << logits[i] << ((i + 1) % vocabulary == 0 ? '\n' : ' ');
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
