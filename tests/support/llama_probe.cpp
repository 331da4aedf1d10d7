// Usage: llama_probe ACTION MODEL [SWITCH...]
//
// Asks the current libllama about a model, on behalf of libllama.py, which explains the actions and
// switches. Standard input and output hold records: a 32-bit count of bytes, and then the bytes.
#include <llama-cpp.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Switches = std::set<std::string>;

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

template <class T>
bool read_record(std::vector<T>& values) {
  std::uint32_t bytes = 0;
  if (std::fread(&bytes, sizeof bytes, 1, stdin) != 1) return false;
  values.resize(bytes / sizeof(T));
  expect(std::fread(values.data(), 1, bytes, stdin) == bytes, "the input is cut short");
  return true;
}

template <class T>
void write_record(const T* values, int count) {
  const auto bytes = static_cast<std::uint32_t>(count * sizeof(T));
  std::fwrite(&bytes, sizeof bytes, 1, stdout);
  std::fwrite(values, 1, bytes, stdout);
}

void tokenize(const llama_vocab* vocabulary, const Switches& switches) {
  for (std::vector<char> text; read_record(text);) {
    const auto attempt = [&](std::span<llama_token> room) {
      return llama_tokenize(vocabulary, text.empty() ? "" : text.data(),
                            static_cast<int>(text.size()), room.data(),
                            static_cast<int>(room.size()), switches.contains("add_special"),
                            switches.contains("parse_special"));
    };
    std::vector<llama_token> tokens(-attempt({}));
    write_record(tokens.data(), attempt(tokens));
  }
}

void list_special_tokens(const llama_vocab* vocabulary) {
  const llama_token named[] = {llama_vocab_bos(vocabulary), llama_vocab_eos(vocabulary)};
  write_record(named, 2);
  std::vector<llama_token> stops;
  for (llama_token token = 0; token < llama_vocab_n_tokens(vocabulary); ++token) {
    if (llama_vocab_is_eog(vocabulary, token)) stops.push_back(token);
  }
  write_record(stops.data(), static_cast<int>(stops.size()));
}

void process(llama_context* context, llama_process_type type, std::span<const llama_token> tokens) {
  const llama_batch_ext_ptr batch(llama_batch_ext_init(context));
  llama_pos position = 0;
  for (const llama_token token : tokens) {
    const int index = llama_batch_ext_add_token(batch.get(), 0, token);
    expect(index >= 0, "a token is not in the vocabulary");
    llama_batch_ext_set_pos(batch.get(), index, &position);
    llama_batch_ext_set_output_logits(batch.get(), index, true);
    ++position;
  }
  expect(llama_process(context, type, batch.get()) == 0, "the tokens were not processed");
}

void run(llama_model* model, const std::string& action, const Switches& switches) {
  std::vector<llama_token> tokens;
  expect(read_record(tokens), "there are no tokens");
  const int count = static_cast<int>(tokens.size());

  llama_context_params params = llama_context_default_params();
  params.n_batch = params.n_ubatch = std::max(count, 64);
  params.n_ctx = switches.contains("full_context") ? 0 : params.n_batch;
  params.n_threads = params.n_threads_batch = 1;
  params.embeddings = action != "logits";
  if (action == "embeddings") params.pooling_type = LLAMA_POOLING_TYPE_NONE;
  if (switches.contains("f32_cache")) params.type_k = params.type_v = GGML_TYPE_F32;
  if (!switches.contains("flash_attention")) {
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  }
  const llama_context_ptr context(llama_init_from_model(model, params));
  expect(context != nullptr, "no context was made");

  if (llama_model_has_encoder(model)) process(context.get(), LLAMA_PROCESS_TYPE_ENCODE, tokens);
  if (llama_model_has_decoder(model)) process(context.get(), LLAMA_PROCESS_TYPE_DECODE, tokens);

  const auto write_row = [](const float* row, int length) {
    expect(row != nullptr, "the model has no such output");
    write_record(row, length);
  };
  if (action == "pooled") {
    const bool ranks = llama_pooling_type(context.get()) == LLAMA_POOLING_TYPE_RANK;
    write_row(
        llama_get_embeddings_seq(context.get(), 0),
        ranks ? static_cast<int>(llama_model_n_cls_out(model)) : llama_model_n_embd_out(model));
    return;
  }
  for (int i = 0; i < count; ++i) {
    if (params.embeddings) {
      write_row(llama_get_embeddings_ith(context.get(), i), llama_model_n_embd_out(model));
    } else {
      write_row(llama_get_logits_ith(context.get(), i),
                llama_vocab_n_tokens(llama_model_get_vocab(model)));
    }
  }
}

/// The sizes are in the log. The settings are those of llama.cpp's programs.
void allocate(llama_model* model, const Switches& switches) {
  std::vector<std::uint32_t> tokens;
  expect(read_record(tokens) && tokens.size() == 1, "there is no length of context");
  llama_context_params params = llama_context_default_params();
  params.n_ctx = tokens[0];
  params.n_threads = params.n_threads_batch = 1;
  params.swa_full = false;
  if (switches.contains("q8_cache")) params.type_k = params.type_v = GGML_TYPE_Q8_0;
  expect(llama_context_ptr(llama_init_from_model(model, params)) != nullptr, "no context was made");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    expect(argc >= 3, "expected an action and a model");
    const std::string action = argv[1];
    const Switches switches(argv + 3, argv + argc);
    llama_backend_init();

    llama_model_params params = llama_model_default_params();
    params.vocab_only = action == "tokenize" || action == "special";
    const llama_model_ptr model(llama_model_load_from_file(argv[2], params));
    expect(model != nullptr, "the model did not load");

    if (action == "tokenize") {
      tokenize(llama_model_get_vocab(model.get()), switches);
    } else if (action == "special") {
      list_special_tokens(llama_model_get_vocab(model.get()));
    } else if (action == "allocate") {
      allocate(model.get(), switches);
    } else {
      run(model.get(), action, switches);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "llama_probe: %s\n", error.what());
    return 1;
  }
}
