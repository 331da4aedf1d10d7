#include "boundary.h"
#include "quantmill/gguf/compatibility.h"
#include "quantmill/gguf/descriptor.h"

using namespace quantmill;
using namespace quantmill::c_interface;

int qm_model_open(const char* path, qm_model** model) {
  return create(model, [&] { return Model::open(given(path, "the path")); });
}

int qm_model_open_shard(const char* path, qm_model** model) {
  return create(model, [&] { return Model::open_shard(given(path, "the path")); });
}

int qm_model_open_at(const char* path, uint64_t offset, uint64_t size, qm_model** model) {
  return create(model, [&] {
    return Model::open_at(given(path, "the path"), offset,
                          size == 0 ? std::nullopt : std::optional(size));
  });
}

int qm_model_open_fd(int descriptor, uint64_t offset, uint64_t size, qm_model** model) {
  return create(model, [&] {
    return open_descriptor(descriptor, offset, size == 0 ? std::nullopt : std::optional(size));
  });
}

int qm_model_open_buffers(const qm_buffer* buffers, size_t count, qm_model** model) {
  return create(model, [&] {
    std::vector<Bytes> shards;
    for (const auto& [data, size] : std::span(given(buffers, "the list of buffers"), count)) {
      const auto* first = static_cast<const std::byte*>(size > 0 ? given(data, "a buffer") : data);
      shards.emplace_back(std::span(first, size), nullptr);
    }
    return Model::from_shards(shards);
  });
}

void qm_model_free(qm_model* model) { delete model; }

size_t qm_model_shard_count(const qm_model* model) {
  return model != nullptr ? model->model.shards().size() : 0;
}

const char* qm_model_shard_name(const qm_model* model, size_t shard) {
  return shard < qm_model_shard_count(model) ? model->model.shards()[shard].name.c_str() : nullptr;
}

int qm_model_llama_cpp_objections(const qm_model* model, const char** lines) {
  return guarded([&] {
    std::call_once(given(model, "the model")->objections_made, [&] {
      std::string text;
      for (const std::string& line : llama_cpp_objections(model->model)) text += line + '\n';
      model->objections = std::move(text);
    });
    output(lines) = model->objections.c_str();
  });
}
